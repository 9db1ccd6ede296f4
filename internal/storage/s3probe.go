package storage

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// probe comes before the first write. It finds the checksum that the store
// takes, and refuses a store that would let two writers both create one name.
func (s *s3Store) probe(ctx context.Context) error {
	s.probing.Lock()
	defer s.probing.Unlock()
	if s.probed {
		return nil
	}
	name := ProbeName()
	if err := s.createFirst(ctx, name); err != nil {
		return err
	}
	err := s.create(ctx, name, bytes.NewReader([]byte("second")))
	_ = s.Delete(ctx, name) // readers ignore it if it stays
	switch {
	case errors.Is(err, fs.ErrExist):
		s.probed = true
		return nil
	case err == nil, status(err) == http.StatusNotImplemented:
		return s.unconditional()
	}
	return err
}

// ProbeName returns a new name for a short-lived file that readers pass over.
func ProbeName() string { return ".weir-probe-" + rand.Text() + ".tmp" }

// createFirst tries the checksums in turn, since a directory bucket has no MD5.
// A 501 does not say which header it means, so the condition is blamed only if
// a write without it succeeds.
func (s *s3Store) createFirst(ctx context.Context, name string) error {
	content := []byte("first")
	var refusal error
	for _, checksum := range s.checksums {
		s.checksum = checksum
		err := s.create(ctx, name, bytes.NewReader(content))
		if status(err) != http.StatusNotImplemented {
			return err
		}
		refusal = err
		if s.put(ctx, name, bytes.NewReader(content), &s3.PutObjectInput{}) == nil {
			_ = s.Delete(ctx, name) // readers ignore it if it stays
			return s.unconditional()
		}
	}
	return refusal
}

func (s *s3Store) unconditional() error {
	return fmt.Errorf("%s: %s does not honour conditional writes (If-None-Match), so two copies of a job could both "+
		"commit a batch; upgrade the store, or use another", s.Path(""), s.server())
}
