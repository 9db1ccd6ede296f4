package storage

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net/http"
)

// CreateFrom is [Store.Create] for a file that may be too large to hold in memory.
// The file has what fill writes, and appears only once fill has returned nil.
//
// It is no lock: not every object store lets just one of two large files win
// that end at the same moment. The name then has either, whole.
func CreateFrom(ctx context.Context, store Store, name string, fill func(io.Writer) error) error {
	switch s := store.(type) {
	case *disk:
		return s.writeWhole(s.Path(name), fill, s.fs.RenameNew)
	case *s3Store:
		return s.createFrom(ctx, name, fill)
	}
	var content bytes.Buffer
	if err := fill(&content); err != nil {
		return err
	}
	return store.Create(ctx, name, content.Bytes())
}

func (s *s3Store) createFrom(ctx context.Context, name string, fill func(io.Writer) error) error {
	if err := s.probe(ctx); err != nil {
		return err
	}
	u := s.newUpload(ctx, multipartUpload{Name: name, creation: rand.Text()})
	defer u.Abandon()
	if err := fill(u); err != nil {
		return err
	}
	if u.sending == nil {
		return s.create(ctx, name, u.filling)
	}
	if err := u.flush(); err != nil {
		return err
	}
	// The probe has tried the condition only on a single request.
	switch taken, err := s.Exists(ctx, name); {
	case err != nil:
		return err
	case taken:
		return s.taken(name)
	}
	err := s.completeUpload(ctx, u.multipartUpload)
	if status(err) == http.StatusNotImplemented {
		plain := u.multipartUpload
		plain.creation = ""
		err = s.completeUpload(ctx, plain)
	}
	if err == nil {
		u.ID = ""
		return nil
	}
	// The name may have been taken by an earlier try, whose reply was lost.
	switch found, _ := s.head(ctx, name); {
	case found == nil:
		return err
	case found.Metadata[writeID] != u.creation:
		return s.taken(name)
	}
	return nil
}
