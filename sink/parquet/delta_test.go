package parquet_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/weir/weir/sink/parquet"
)

func TestAFolderThatHasBecomeADeltaTableIsRefused(t *testing.T) {
	dir, rec := t.TempDir(), record(t, "id BIGINT", `{"id":1}`)
	s := open(t, parquet.Config{Path: dir})
	must(t, write(t, s, rec))
	must(t, os.Mkdir(filepath.Join(dir, "_delta_log"), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, "_delta_log/00000000000000000000.json"), nil, 0o600))
	wantError(t, s.Check(t.Context(), "job", rec.Schema()), "use a delta sink")
}
