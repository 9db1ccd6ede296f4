package storage

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"
)

// s3Store is a Store in a bucket. An object is whole and durable once it is
// there, and a conditional PUT decides between racing writers.
type s3Store struct {
	s3Client
	blocks *blockPool

	probing sync.Mutex
	probed  bool
}

func openS3(location string) (Store, error) {
	l, err := parseS3(location)
	if err != nil {
		return nil, err
	}
	return &s3Store{s3Client: s3Client{s3Location: l}, blocks: newBlockPool(l.buffer)}, nil
}

func (s *s3Store) Get(ctx context.Context, name string) ([]byte, error) {
	var data []byte
	err := s.do(ctx, "read", name, func(api *s3.Client) error {
		out, err := api.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: new(s.key(name))})
		if err != nil {
			return err
		}
		defer func() { _ = out.Body.Close() }()
		if data, err = io.ReadAll(out.Body); err != nil {
			return fmt.Errorf("%w: %w", errCutShort, err)
		}
		return nil
	})
	if isMissing(err) {
		return nil, &fs.PathError{Op: "read", Path: s.Path(name), Err: fs.ErrNotExist}
	}
	return data, err
}

// head returns nil for an object that is missing.
func (s *s3Store) head(ctx context.Context, name string) (out *s3.HeadObjectOutput, err error) {
	err = s.do(ctx, "look for", name, func(api *s3.Client) (err error) {
		out, err = api.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &s.bucket, Key: new(s.key(name))})
		return err
	})
	if isMissing(err) {
		return nil, nil
	}
	return out, err
}

func (s *s3Store) Exists(ctx context.Context, name string) (bool, error) {
	out, err := s.head(ctx, name)
	return out != nil, err
}

func (s *s3Store) List(ctx context.Context, dir string) ([]string, error) {
	prefix := s.prefix
	if dir != "" && dir != "." {
		prefix += dir + "/"
	}
	var names []string
	add := func(key *string) {
		// Some programs mark a folder by an empty object of its name.
		if name := strings.TrimSuffix(strings.TrimPrefix(aws.ToString(key), prefix), "/"); name != "" {
			names = append(names, name)
		}
	}
	in := &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: &prefix, Delimiter: new("/")}
	for {
		var page *s3.ListObjectsV2Output
		err := s.do(ctx, "list", dir, func(api *s3.Client) (err error) {
			if page, err = api.ListObjectsV2(ctx, in); err == nil && page.Name == nil && page.IsTruncated == nil {
				return errCutShort
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			add(object.Key)
		}
		for _, folder := range page.CommonPrefixes {
			add(folder.Prefix)
		}
		if !aws.ToBool(page.IsTruncated) {
			slices.Sort(names)
			return slices.Compact(names), nil
		}
		if next := aws.ToString(page.NextContinuationToken); next == "" || next == aws.ToString(in.ContinuationToken) {
			return nil, fmt.Errorf("list %s: %s cut the list short and gave no way to go on", s.Path(dir), s.server())
		}
		in.ContinuationToken = page.NextContinuationToken
	}
}

func (s *s3Store) Create(ctx context.Context, name string, data []byte) error {
	if err := s.probe(ctx); err != nil {
		return err
	}
	return s.create(ctx, name, data)
}

// writeID is the metadata by which a write knows its own object. Equal content
// would not do: two copies of a job may write the same bytes.
const writeID = "weir-write"

func (s *s3Store) create(ctx context.Context, name string, data []byte) error {
	id := rand.Text()
	err := s.put(ctx, name, bytes.NewReader(data), &s3.PutObjectInput{IfNoneMatch: new("*"), Metadata: map[string]string{writeID: id}})
	if status(err) != http.StatusPreconditionFailed {
		return err
	}
	// The name may have been taken by an earlier try, whose reply was lost.
	found, err := s.head(ctx, name)
	if err != nil || found != nil && found.Metadata[writeID] == id {
		return err
	}
	return &fs.PathError{Op: "create", Path: s.Path(name), Err: fs.ErrExist}
}

func (s *s3Store) Put(ctx context.Context, name string, data []byte) error {
	if err := s.probe(ctx); err != nil {
		return err
	}
	return s.put(ctx, name, bytes.NewReader(data), &s3.PutObjectInput{})
}

func (s *s3Store) put(ctx context.Context, name string, content body, in *s3.PutObjectInput) (err error) {
	in.Bucket, in.Key, in.ContentLength = &s.bucket, new(s.key(name)), new(content.Size())
	if in.ContentMD5, in.ChecksumCRC32, err = s.sums(content); err != nil {
		return err
	}
	return s.do(ctx, "write", name, func(api *s3.Client) error {
		in.Body = fromStart(content)
		_, err := api.PutObject(ctx, in)
		return err
	})
}

// probe refuses, before the first write, a store that would let two writers
// both create one name.
func (s *s3Store) probe(ctx context.Context) error {
	s.probing.Lock()
	defer s.probing.Unlock()
	if s.probed {
		return nil
	}
	name := ".weir-probe-" + rand.Text() + ".tmp"
	err := s.create(ctx, name, []byte("first"))
	if err == nil {
		again := s.create(ctx, name, []byte("second"))
		if s.probed = errors.Is(again, fs.ErrExist); !s.probed {
			err = again
		}
		_ = s.Delete(ctx, name) // readers ignore it if it stays
	}
	if !s.probed && (err == nil || status(err) == http.StatusNotImplemented) {
		return fmt.Errorf("%s: %s does not honour conditional writes (If-None-Match), so two copies of a job could both "+
			"commit a batch; upgrade the store, or use another", s.Path(""), s.server())
	}
	return err
}

// Settle has nothing to make durable. Sinks call it as they start.
func (s *s3Store) Settle(ctx context.Context, _ string) error { return s.probe(ctx) }

// Move copies and then deletes, so a crash may leave a file under both names.
func (s *s3Store) Move(ctx context.Context, moves []Move) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(s3Parallel)
	for _, m := range moves {
		group.Go(func() error { return s.move(ctx, m) })
	}
	return group.Wait()
}

func (s *s3Store) move(ctx context.Context, m Move) error {
	// A plus is escaped too, since stores differ on whether it is a space.
	source := strings.ReplaceAll((&url.URL{Path: s.bucket + "/" + s.key(m.From)}).EscapedPath(), "+", "%2B")
	err := s.do(ctx, "copy", m.From, func(api *s3.Client) error {
		out, err := api.CopyObject(ctx, &s3.CopyObjectInput{Bucket: &s.bucket, Key: new(s.key(m.To)), CopySource: &source})
		if err == nil && (out.CopyObjectResult == nil || out.CopyObjectResult.ETag == nil) {
			return errCutShort
		}
		return err
	})
	if err == nil {
		return s.Delete(ctx, m.From)
	}
	// Stores differ in how they say that the source is gone.
	if there, unknown := s.Exists(ctx, m.From); there || unknown != nil {
		return err
	}
	if moved, err := s.Exists(ctx, m.To); moved || err != nil {
		return err
	}
	return &fs.PathError{Op: "move", Path: s.Path(m.From), Err: fs.ErrNotExist}
}

func (s *s3Store) Delete(ctx context.Context, name string) error {
	err := s.do(ctx, "delete", name, func(api *s3.Client) error {
		_, err := api.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: new(s.key(name))})
		return err
	})
	if isMissing(err) {
		return nil
	}
	return err
}
