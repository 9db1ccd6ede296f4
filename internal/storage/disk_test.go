package storage_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/storage/faultfs"
	"github.com/weir/weir/internal/storage/s3test"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onEach holds the file system that other tests trust, and S3, to the real one.
func onEach(t *testing.T, test func(*testing.T, storage.Store)) {
	onDisk, err := storage.Open(filepath.Join(t.TempDir(), "new", "root"))
	must(t, err)
	t.Run("disk", func(t *testing.T) { test(t, onDisk) })
	t.Run("s3", func(t *testing.T) { test(t, open(t, s3test.New(t).URL("new/root"))) })
	t.Run("memory", func(t *testing.T) { test(t, storage.NewDisk(faultfs.New(), "/disk/new/root")) })
}

func TestOfRacingCreatesOneWins(t *testing.T) {
	onEach(t, func(t *testing.T, s storage.Store) {
		errs := make([]error, 8)
		var wg sync.WaitGroup
		for i := range errs {
			wg.Go(func() { errs[i] = s.Create(t.Context(), "a/b", fmt.Append(nil, i)) })
		}
		wg.Wait()
		winner := slices.Index(errs, nil)
		for i, err := range errs {
			if i != winner && !errors.Is(err, fs.ErrExist) {
				t.Errorf("racer %d got %v", i, err)
			}
		}
		data, err := s.Get(t.Context(), "a/b")
		names, _ := s.List(t.Context(), "a")
		if err != nil || string(data) != fmt.Sprint(winner) || len(names) != 1 {
			t.Errorf("racer %d won, but the file holds %q (%v) among %v", winner, data, err, names)
		}
	})
}

func TestAMoveMayBeRepeatedButNotLoseItsFile(t *testing.T) {
	onEach(t, func(t *testing.T, s storage.Store) {
		must(t, s.Put(t.Context(), "a", []byte("x")))
		for range 2 {
			must(t, s.Move(t.Context(), []storage.Move{{From: "a", To: "d/e/b"}}))
		}
		must(t, s.Delete(t.Context(), "d/e/b"))
		if err := s.Move(t.Context(), []storage.Move{{From: "a", To: "d/e/b"}}); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("moving a missing file gave %v", err)
		}
	})
}

func TestReadingCreatesNothing(t *testing.T) {
	root := filepath.Join(t.TempDir(), "root")
	s, err := storage.Open("file://" + root)
	must(t, err)
	names, err := s.List(t.Context(), "a")
	must(t, err)
	there, err := s.Exists(t.Context(), "a/b")
	must(t, errors.Join(err, s.Delete(t.Context(), "a/b"), s.Settle(t.Context(), "a")))
	if _, err := os.Stat(root); there || len(names) > 0 || !errors.Is(err, fs.ErrNotExist) || s.Path("a") != root+"/a" {
		t.Errorf("exists %t, names %v, root %v, path %s", there, names, err, s.Path("a"))
	}
}

func TestAPowerCutKeepsOnlyWhatWasMadeDurable(t *testing.T) {
	disk := faultfs.New()
	s := storage.NewDisk(disk, "/disk/x")
	must(t, s.Create(t.Context(), "deep/er/kept", []byte("kept")))
	upload, err := s.Stream(t.Context(), "unsettled/lost")
	must(t, err)
	must(t, upload.Close())
	disk.Crash()
	if files := disk.Files(); len(files) != 1 || string(files["/disk/x/deep/er/kept"]) != "kept" {
		t.Errorf("the disk holds %q", files)
	}
}

func TestOtherLocationsAreRefusedWithoutEchoingThem(t *testing.T) {
	for _, location := range []string{"", " ", "s3://key:hunter2@bucket/a", "s3://key:hunter2/x@bucket/a", "hdfs://host/a", "dbfs:/a", "file://host/a"} {
		if _, err := storage.Open(location); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v", location, err)
		}
	}
}
