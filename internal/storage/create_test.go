package storage_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/storage/s3test"
)

// inParts is the least size that S3 gets in several requests.
const inParts = 5<<20 + 1

// createFrom writes a letter so many times, and then ends as last does.
func createFrom(t *testing.T, s storage.Store, letter byte, size int, last func() error) error {
	return storage.CreateFrom(t.Context(), s, "log/file", func(w io.Writer) error {
		_, err := w.Write(bytes.Repeat([]byte{letter}, size))
		return errors.Join(err, last())
	})
}

func wantCreated(t *testing.T, s storage.Store, letter byte, size int) {
	t.Helper()
	got, err := s.Get(t.Context(), "log/file")
	if must(t, err); len(got) != size || bytes.Count(got, []byte{letter}) != size {
		t.Fatalf("the file has %d bytes, want %d of %c", len(got), size, letter)
	}
	must(t, s.Delete(t.Context(), "log/file"))
}

func TestAStreamedCreationIsWholeOrAbsent(t *testing.T) {
	f := s3test.New(t)
	for _, s := range []storage.Store{open(t, t.TempDir()), open(t, f.URL("a"))} {
		for _, size := range []int{3, inParts} {
			err := createFrom(t, s, 'a', size, func() error { return io.ErrNoProgress })
			if names, _ := s.List(t.Context(), "log"); !errors.Is(err, io.ErrNoProgress) || len(names) > 0 {
				t.Fatalf("a failure gave %v, and left %v", err, names)
			}
			must(t, createFrom(t, s, 'b', size, func() error {
				there, err := s.Exists(t.Context(), "log/file")
				if there {
					t.Error("the file shows before it is finished")
				}
				return err
			}))
			wantCreated(t, s, 'b', size)
			err = createFrom(t, s, 'c', size, func() error { return s.Create(t.Context(), "log/file", []byte("d")) })
			if !errors.Is(err, fs.ErrExist) {
				t.Fatalf("the loser of a race got %v", err)
			}
			wantCreated(t, s, 'd', 1)
		}
	}
	if n := f.OpenUploads(); n > 0 {
		t.Errorf("%d uploads are left open", n)
	}
}

func TestAStreamedCreationOutlastsALostReplyAndARefusedCondition(t *testing.T) {
	f := s3test.New(t)
	s := open(t, f.URL("a"))
	for _, fault := range []s3test.Meddler{s3test.DropReply, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		refuse(w, http.StatusNotImplemented, "NotImplemented", "no conditions")
	}} {
		var fired atomic.Bool
		f.Meddle(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
			if r.Method == http.MethodPost && r.Header.Get("If-None-Match") == "*" && !fired.Swap(true) {
				fault(w, r, store)
				return
			}
			store.ServeHTTP(w, r)
		})
		must(t, createFrom(t, s, 'a', inParts, func() error { return nil }))
		wantCreated(t, s, 'a', inParts)
		if !fired.Load() {
			t.Error("the upload was completed without a condition")
		}
	}
}
