package compact

import (
	"context"
	"errors"
	"io/fs"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/storage"
)

const parallelReads = 16

// ReadAhead passes on files in order, each with its content, and reads several at
// once within some bytes of memory. The content is nil for a file that is missing,
// or too large for that memory.
func ReadAhead[F any](ctx context.Context, store storage.Store, files []F, memory int64,
	describe func(F) (name string, bytes int64), use func(f F, content []byte) error,
) error {
	for len(files) > 0 {
		var contents [parallelReads][]byte
		var readers errgroup.Group
		n := 0
		for room := memory; n < min(len(files), parallelReads); n++ {
			name, bytes := describe(files[n])
			if room -= bytes; room < 0 {
				break
			}
			content := &contents[n]
			readers.Go(func() (err error) {
				if *content, err = store.Get(ctx, name); errors.Is(err, fs.ErrNotExist) {
					return nil
				}
				return err
			})
		}
		n = max(n, 1)
		err := errors.Join(readers.Wait(), ctx.Err())
		for i := 0; i < n && err == nil; i++ {
			err = use(files[i], contents[i])
		}
		if err != nil {
			return err
		}
		files = files[n:]
	}
	return nil
}
