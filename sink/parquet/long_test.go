//go:build integration && long

package parquet_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/parquet"
)

func TestLongAFolderOfTenThousandBatchesStaysTidy(t *testing.T) {
	const batches, partitions = 10_000, 8
	c := parquet.Config{Path: t.TempDir(), PartitionBy: []string{"part"}}
	var rows []string
	for part := range partitions {
		rows = append(rows, fmt.Sprintf(`{"id":1,"part":%d}`, part))
	}
	s, rec := open(t, c), record(t, "id BIGINT, part INT", rows...)
	must(t, write(t, s, rec))
	paused, err := stage(t, open(t, c), "job", 1<<20, rec)
	must(t, err)
	for range batches - 1 {
		must(t, write(t, s, rec))
	}
	if err := paused.commit(t); !errors.Is(err, sink.ErrFenced) {
		t.Fatalf("the paused writer got %v", err)
	}
	must(t, paused.Abort(t.Context()))
	own := len(files(t, filepath.Join(c.Path, "_weir"), ""))
	u, err := maintain(t, s, true)
	must(t, err)
	t.Logf("%d files under _weir; maintenance gave %+v", own, u)
	if own > 500 || u.Written.Count != partitions {
		t.Error("too many files are left")
	}
	if found, counted := findings(t, s); found.Faults() > 0 || counted != batches*partitions || len(readIDs(t, c.Path)) != batches*partitions {
		t.Fatalf("the audit counts %d rows, and finds %+v", counted, found.List)
	}
}
