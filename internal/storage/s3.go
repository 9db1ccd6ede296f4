package storage

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// s3Store is a Store in a bucket. An object is whole and durable once it is
// there, and a conditional PUT decides between racing writers.
type s3Store struct {
	s3Client
	blocks *blockPool

	probing sync.Mutex
	probed  bool
	// checksum is the one of checksums that the probe has settled on.
	checksum string

	// root is the store of the whole bucket, made when a file first names one outside the folder.
	root     *s3Store
	makeRoot sync.Once
}

func newS3(location string, c Config) (Store, error) {
	l, err := parseS3(location)
	if err != nil {
		return nil, err
	}
	if err := l.configure(c.S3); err != nil {
		return nil, err
	}
	return &s3Store{s3Client: s3Client{s3Location: l}, blocks: newBlockPool(c.UploadBuffer)}, nil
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
	return s.create(ctx, name, bytes.NewReader(data))
}

// writeID is the metadata by which a write knows its own object. Equal content
// would not do: two copies of a job may write the same bytes.
const writeID = "weir-write"

func (s *s3Store) create(ctx context.Context, name string, content body) error {
	id := rand.Text()
	err := s.put(ctx, name, content, &s3.PutObjectInput{IfNoneMatch: new("*"), Metadata: map[string]string{writeID: id}})
	if status(err) != http.StatusPreconditionFailed {
		return err
	}
	// The name may have been taken by an earlier try, whose reply was lost.
	found, err := s.head(ctx, name)
	if err != nil || found != nil && found.Metadata[writeID] == id {
		return err
	}
	return s.taken(name)
}

func (s *s3Store) taken(name string) error {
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
	in.ServerSideEncryption, in.SSEKMSKeyId = s.sse, s.kmsKey()
	if in.ContentMD5, in.ChecksumCRC32, err = s.sums(content); err != nil {
		return err
	}
	return s.do(ctx, "write", name, func(api *s3.Client) error {
		in.Body = fromStart(content)
		_, err := api.PutObject(ctx, in)
		return err
	})
}

// Settle has nothing to make durable. Sinks call it as they start.
func (s *s3Store) Settle(ctx context.Context, _ string) error { return s.probe(ctx) }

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
