package storage

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

const (
	// partSize is the least that S3 takes for any part but the last.
	partSize = 5 << 20
	// maxObject is the most that S3 copies in one request.
	maxObject = 5 << 30
)

// A body can be sent any number of times.
type body interface {
	io.ReaderAt
	Size() int64
}

func fromStart(b body) io.Reader { return io.NewSectionReader(b, 0, b.Size()) }

// sums gives the header that lets the store check a body, if any.
func (s *s3Store) sums(b body) (ofMD5, ofCRC32 *string, err error) {
	sum := func(h hash.Hash) *string {
		_, err = io.Copy(h, fromStart(b))
		return new(base64.StdEncoding.EncodeToString(h.Sum(nil)))
	}
	switch s.checksum {
	case "md5":
		ofMD5 = sum(md5.New())
	case "crc32":
		ofCRC32 = sum(crc32.NewIEEE())
	}
	return ofMD5, ofCRC32, err
}

// An s3Upload sends one part while the next fills. A file of less than a part
// is a single request.
type s3Upload struct {
	store *s3Store
	// ctx is that of the call that began the upload, since Write is passed none.
	ctx    context.Context
	cancel context.CancelFunc
	name   string
	size   int64

	filling *spool
	// sending is closed when the part in flight is done. Until then, id, parts
	// and failure belong to its goroutine.
	sending chan struct{}
	id      *string
	parts   []types.CompletedPart
	failure error
}

func (s *s3Store) Stream(ctx context.Context, name string) (Upload, error) {
	if err := s.probe(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	return &s3Upload{store: s, ctx: ctx, cancel: cancel, name: name, filling: &spool{pool: s.blocks}}, nil
}

func (u *s3Upload) Write(p []byte) (int, error) {
	if u.size += int64(len(p)); u.size > maxObject {
		return 0, fmt.Errorf("%s would pass the limit of 5 GiB for a file in S3; lower targetFileSize", u.store.Path(u.name))
	}
	for rest := p; len(rest) > 0; {
		if u.filling.Size() == partSize {
			if err := u.sendPart(); err != nil {
				return 0, err
			}
		}
		n := min(len(rest), int(partSize-u.filling.Size()))
		if err := u.filling.append(rest[:n]); err != nil {
			return 0, fmt.Errorf("write %s: %w", u.store.Path(u.name), err)
		}
		rest = rest[n:]
	}
	return len(p), nil
}

func (u *s3Upload) await() error {
	if u.sending != nil {
		<-u.sending
	}
	return u.failure
}

func (u *s3Upload) sendPart() error {
	if err := u.await(); err != nil {
		return err
	}
	part, done := u.filling, make(chan struct{})
	u.filling, u.sending = &spool{pool: u.store.blocks}, done
	go func() {
		defer close(done)
		defer part.release()
		u.failure = u.upload(part)
	}()
	return nil
}

func (u *s3Upload) upload(part body) (err error) {
	if u.id == nil {
		if err := u.begin(); err != nil {
			return err
		}
	}
	s := u.store
	in := &s3.UploadPartInput{
		Bucket: &s.bucket, Key: new(s.key(u.name)), UploadId: u.id,
		PartNumber: new(int32(len(u.parts) + 1)), ContentLength: new(part.Size()),
	}
	if in.ContentMD5, in.ChecksumCRC32, err = s.sums(part); err != nil {
		return err
	}
	return s.do(u.ctx, "write", u.name, func(api *s3.Client) error {
		in.Body = fromStart(part)
		out, err := api.UploadPart(u.ctx, in)
		if err == nil {
			u.parts = append(u.parts, types.CompletedPart{PartNumber: in.PartNumber, ETag: out.ETag, ChecksumCRC32: in.ChecksumCRC32})
		}
		return err
	})
}

func (u *s3Upload) begin() error {
	s := u.store
	in := &s3.CreateMultipartUploadInput{Bucket: &s.bucket, Key: new(s.key(u.name))}
	if s.checksum == "crc32" {
		in.ChecksumAlgorithm = types.ChecksumAlgorithmCrc32
	}
	return s.do(u.ctx, "write", u.name, func(api *s3.Client) error {
		out, err := api.CreateMultipartUpload(u.ctx, in)
		if err != nil {
			return err
		}
		if u.id = out.UploadId; u.id == nil {
			return errCutShort
		}
		return nil
	})
}

func (u *s3Upload) Close() error {
	defer u.Abandon()
	if u.sending == nil {
		return u.store.put(u.ctx, u.name, u.filling, &s3.PutObjectInput{})
	}
	if err := u.sendPart(); err != nil {
		return err
	}
	if err := u.await(); err != nil {
		return err
	}
	return u.complete()
}

func (u *s3Upload) complete() error {
	s := u.store
	err := s.do(u.ctx, "write", u.name, func(api *s3.Client) error {
		out, err := api.CompleteMultipartUpload(u.ctx, &s3.CompleteMultipartUploadInput{
			Bucket: &s.bucket, Key: new(s.key(u.name)), UploadId: u.id, MultipartUpload: &types.CompletedMultipartUpload{Parts: u.parts},
		})
		if err == nil && out.ETag == nil && out.Key == nil {
			return errCutShort
		}
		return err
	})
	// A try whose reply was lost may have completed the upload.
	if code(err) == "NoSuchUpload" {
		if found, _ := s.head(u.ctx, u.name); found != nil && aws.ToInt64(found.ContentLength) == u.size {
			err = nil
		}
	}
	if err == nil {
		u.id = nil
	}
	return err
}

// Abandon tries once to discard the parts, which are invisible if they stay.
func (u *s3Upload) Abandon() {
	u.cancel()
	_ = u.await()
	u.filling.release()
	if u.id == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), 5*time.Second)
	defer cancel()
	if api, err := u.store.connect(ctx); err == nil {
		_, _ = api.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &u.store.bucket, Key: new(u.store.key(u.name)), UploadId: u.id})
	}
	u.id = nil
}
