package storage

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"hash"
	"hash/crc32"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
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
	size   int64

	filling *spool
	// sending is closed when the part in flight is done. Until then, the
	// upload's id and parts, and failure, belong to its goroutine.
	sending chan struct{}
	multipartUpload
	failure error
}

func (s *s3Store) Stream(ctx context.Context, name string) (Upload, error) {
	if err := s.probe(ctx); err != nil {
		return nil, err
	}
	return s.newUpload(ctx, multipartUpload{Name: name}), nil
}

func (s *s3Store) newUpload(ctx context.Context, to multipartUpload) *s3Upload {
	ctx, cancel := context.WithCancel(ctx)
	return &s3Upload{store: s, ctx: ctx, cancel: cancel, multipartUpload: to, filling: &spool{pool: s.blocks}}
}

func (u *s3Upload) Write(p []byte) (int, error) {
	if u.size += int64(len(p)); u.size > maxObject && u.creation == "" { // a creation is never copied
		return 0, fmt.Errorf("%s would pass the limit of 5 GiB for a file in S3; lower targetFileSize", u.store.Path(u.Name))
	}
	for rest := p; len(rest) > 0; {
		if u.filling.Size() == partSize {
			if err := u.sendPart(); err != nil {
				return 0, err
			}
		}
		n := min(len(rest), int(partSize-u.filling.Size()))
		if err := u.filling.append(rest[:n]); err != nil {
			return 0, fmt.Errorf("write %s: %w", u.store.Path(u.Name), err)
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
		u.failure = u.store.uploadPart(u.ctx, &u.multipartUpload, part)
	}()
	return nil
}

// flush sends the last part, and waits for it.
func (u *s3Upload) flush() error {
	if err := u.sendPart(); err != nil {
		return err
	}
	return u.await()
}

func (u *s3Upload) Close() error {
	defer u.Abandon()
	if u.sending == nil {
		return u.store.put(u.ctx, u.Name, u.filling, &s3.PutObjectInput{})
	}
	if err := u.flush(); err != nil {
		return err
	}
	err := u.store.completeUpload(u.ctx, u.multipartUpload)
	if code(err) == "NoSuchUpload" {
		if found, _ := u.store.head(u.ctx, u.Name); found != nil && aws.ToInt64(found.ContentLength) == u.size {
			err = nil
		}
	}
	if err == nil {
		u.ID = ""
	}
	return err
}

func (u *s3Upload) Abandon() {
	u.cancel()
	_ = u.await()
	u.filling.release()
	_ = u.store.abortUpload(context.WithoutCancel(u.ctx), u.multipartUpload)
	u.ID = ""
}
