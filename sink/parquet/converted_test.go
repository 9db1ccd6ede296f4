package parquet_test

import (
	"context"
	"strings"
	"testing"

	"github.com/weir/weir/internal/storage"
)

// A converter gives the folder a Delta log once a data file is read, as CONVERT TO DELTA may at any time.
type converter struct{ storage.Store }

func (c converter) convert(ctx context.Context) error {
	return c.Put(ctx, "_delta_log/00000000000000000000.json", []byte("{}"))
}

func (c converter) Get(ctx context.Context, name string) ([]byte, error) {
	if strings.HasSuffix(name, ".parquet") {
		if err := c.convert(ctx); err != nil {
			return nil, err
		}
	}
	return c.Store.Get(ctx, name)
}

func TestMaintainLeavesTheFilesOfAFolderThatHasBecomeADeltaTable(t *testing.T) {
	for _, before := range []bool{true, false} {
		f := newFolder(t)
		f.fill(f.open(), 3)
		store := converter{f.store()}
		if before {
			must(t, store.convert(t.Context()))
			if _, err := maintain(t, f.open(), false); err == nil {
				t.Error("the preview is not refused")
			}
		}
		_, err := maintain(t, open(t, f.config(store)), true)
		if err == nil || !strings.Contains(err.Error(), "Delta table") || f.count(".parquet") != 3 {
			t.Errorf("converted before: %t; got %v, and %d files", before, err, f.count(".parquet"))
		}
	}
}
