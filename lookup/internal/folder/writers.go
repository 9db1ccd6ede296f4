package folder

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/weir/weir/internal/backoff"
	"github.com/weir/weir/internal/storage"
)

// quiet is how long a file on a disk must have been left alone. A text that is cut
// off at a line's end looks whole, so only its writer's activity can tell.
const quiet = time.Second

var errBeingWritten = errors.New("it is being written; write it under another name, and then rename it")

// A stamp changes whenever a file on a disk does. An object in S3 appears whole, and has the zero stamp.
type stamp struct{ size, modified int64 }

func stampOf(file *os.File) (stamp, error) {
	info, err := file.Stat()
	if err != nil {
		return stamp{}, err
	}
	return stamp{info.Size(), info.ModTime().UnixNano()}, nil
}

// readWhole lends out a file, and fails if it is written meanwhile. finished skips the wait for a new one.
func (l listing) readWhole(ctx context.Context, name string, finished bool, use func(File) error) (s stamp, _ error) {
	err := storage.ReadParts(ctx, l.store, name, func(r io.ReaderAt, size int64) (err error) {
		file, onDisk := r.(*os.File)
		if !onDisk || finished {
			return use(File{r, size, l.alone})
		}
		if s, err = stampOf(file); err != nil {
			return err
		}
		if age := time.Since(time.Unix(0, s.modified)); age < quiet {
			if err := backoff.Sleep(ctx, min(quiet-age, quiet)); err != nil {
				return err
			}
		}
		if hasWriter(file) {
			return transient(errBeingWritten)
		}
		err = use(File{r, s.size, l.alone})
		if after, statErr := stampOf(file); statErr != nil || after != s {
			return transient(errors.Join(errBeingWritten, statErr))
		}
		return err
	})
	return s, err
}
