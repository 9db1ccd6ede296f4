package storage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// wholeReadBytes is the size up to which one request beats several for parts.
const wholeReadBytes = 4 << 20

// ReadParts lends out a file that may be too large to hold in memory.
// The error for a missing one wraps fs.ErrNotExist.
func ReadParts(ctx context.Context, store Store, name string, use func(file io.ReaderAt, size int64) error) error {
	switch s := store.(type) {
	case *disk:
		if _, isReal := s.fs.(osFS); !isReal {
			break
		}
		file, err := os.Open(s.Path(name))
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		return use(file, info.Size())
	case *s3Store:
		switch object, err := s.head(ctx, name); {
		case err != nil:
			return err
		case object == nil:
			return &fs.PathError{Op: "read", Path: s.Path(name), Err: fs.ErrNotExist}
		case aws.ToInt64(object.ContentLength) > wholeReadBytes:
			return use(io.NewSectionReader(s3Parts{ctx, s, name, object.ETag}, 0, *object.ContentLength), *object.ContentLength)
		}
	}
	data, err := store.Get(ctx, name)
	if err != nil {
		return err
	}
	return use(bytes.NewReader(data), int64(len(data)))
}

// s3Parts reads ranges that lie within an object.
type s3Parts struct {
	ctx   context.Context
	store *s3Store
	name  string
	// tag keeps the ranges from coming out of two objects, if another takes the name.
	tag *string
}

func (p s3Parts) ReadAt(into []byte, at int64) (n int, err error) {
	if len(into) == 0 {
		return 0, nil
	}
	in := &s3.GetObjectInput{Bucket: &p.store.bucket, Key: new(p.store.key(p.name)), IfMatch: p.tag, Range: new(fmt.Sprintf("bytes=%d-%d", at, at+int64(len(into))-1))}
	err = p.store.do(p.ctx, "read", p.name, func(api *s3.Client) error {
		out, err := api.GetObject(p.ctx, in)
		if err != nil {
			return err
		}
		defer func() { _ = out.Body.Close() }()
		if n, err = io.ReadFull(out.Body, into); err != nil {
			return fmt.Errorf("%w: %w", errCutShort, err)
		}
		return nil
	})
	return n, err
}

// Modified says when a file was stored. The error for a missing one wraps
// fs.ErrNotExist, and is errors.ErrUnsupported if the store keeps no times.
func Modified(ctx context.Context, store Store, name string) (time.Time, error) {
	switch s := store.(type) {
	case *disk:
		if _, isReal := s.fs.(osFS); !isReal {
			break
		}
		info, err := os.Stat(s.Path(name))
		if err != nil {
			return time.Time{}, err
		}
		return info.ModTime(), nil
	case *s3Store:
		switch object, err := s.head(ctx, name); {
		case err != nil:
			return time.Time{}, err
		case object == nil:
			return time.Time{}, &fs.PathError{Op: "stat", Path: s.Path(name), Err: fs.ErrNotExist}
		case object.LastModified != nil:
			return *object.LastModified, nil
		}
	}
	return time.Time{}, errors.ErrUnsupported
}
