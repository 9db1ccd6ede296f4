// Package storage gives checkpoints and file sinks the few durable operations
// that they need from a folder, on a disk or in S3.
package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sync/errgroup"
)

// A Store is a tree of files under one root. Names are relative to the root and
// use slashes. Folders come into being as needed, and only by a write.
// A Store is safe for concurrent use, also by several processes.
type Store interface {
	// Path says where a name is, for messages.
	Path(name string) string

	// Get reads a whole file. The error for a missing one wraps fs.ErrNotExist.
	Get(ctx context.Context, name string) ([]byte, error)
	// Exists looks for a file. To find a folder, list it: S3 has none.
	Exists(ctx context.Context, name string) (bool, error)
	// List names the entries of a folder, sorted. A missing folder has none.
	List(ctx context.Context, dir string) ([]string, error)

	// Create stores a file whole and durably, unless the name is taken: then
	// the error wraps fs.ErrExist. Of several racing calls, one wins.
	Create(ctx context.Context, name string, data []byte) error
	// Put stores a file whole and durably, in place of any other.
	Put(ctx context.Context, name string, data []byte) error
	// Stream starts a file that is too large to hold in memory. Until it is
	// closed and its folder is settled, a crash may leave any part of it.
	Stream(ctx context.Context, name string) (Upload, error)
	// Settle makes durable what the folder shows now, whoever wrote it.
	Settle(ctx context.Context, dir string) error

	// Move renames files durably. Each appears under its new name in one step,
	// but may keep the old one too until the call returns. A move that has
	// already been made is no error.
	Move(ctx context.Context, moves []Move) error
	// Delete removes a file, if it exists. A crash may bring it back.
	Delete(ctx context.Context, name string) error
}

// An Upload is a file being written.
type Upload interface {
	io.WriteCloser
	// Abandon releases the file unfinished. The caller deletes it.
	Abandon()
}

// A Move is one rename.
type Move struct {
	From string
	To   string
	// Reservation is nil unless a [Reserver] has set it.
	Reservation *Reservation
}

var schemePrefix = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]+):/`)

// IsURL reports whether a location starts with a scheme. Hadoop puts only one
// slash after some, as in file:/data.
func IsURL(location string) bool { return schemePrefix.MatchString(location) }

// New returns the store at a path, a file: URL or s3://BUCKET/FOLDER. It does no I/O.
func New(location string, c Config) (Store, error) {
	if strings.TrimSpace(location) == "" {
		return nil, errors.New("the path is empty; name a folder")
	}
	if IsS3(location) {
		return newS3(location, c)
	}
	if m := schemePrefix.FindStringSubmatch(location); m != nil {
		if !strings.EqualFold(m[1], "file") {
			return nil, fmt.Errorf("%s: paths are not supported; name a folder on a local or mounted disk, or s3://BUCKET/FOLDER", m[1])
		}
		u, err := url.Parse(location)
		if err != nil || (u.Host != "" && u.Host != "localhost") || u.RawQuery != "" || u.Fragment != "" {
			return nil, errors.New("a file: URL must look like file:///folder, with special characters escaped; or give a plain path")
		}
		location = u.Path
	}
	root, err := filepath.Abs(location)
	if err != nil {
		return nil, fmt.Errorf("resolve %s: %w", location, err)
	}
	return NewDisk(osFS{}, root), nil
}

const parallelDeletes = 16

// DeleteAll deletes several files at once, in no set order. It stops at the first error.
func DeleteAll(ctx context.Context, store Store, names []string) error {
	group, deleting := errgroup.WithContext(ctx)
	group.SetLimit(parallelDeletes)
	for i := 0; i < len(names) && deleting.Err() == nil; i++ {
		group.Go(func() error { return store.Delete(deleting, names[i]) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
}
