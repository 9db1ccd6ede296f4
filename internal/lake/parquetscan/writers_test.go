//go:build integration

package parquetscan

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/lake/parquetfile"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/testkit/testserver"
)

// oldWriters names files of Impala, parquet-mr and others that parquet-go's module carries.
const oldWriters = `alltypes_dictionary alltypes_plain.snappy alltypes_tiny_pages byte_array_decimal datapage_v2.snappy
	delta_binary_packed delta_byte_array delta_length_byte_array fixed_length_decimal_legacy hadoop_lz4_compressed
	int32_decimal int64_decimal list_columns nested_lists.snappy nested_maps.snappy non_hadoop_lz4_compressed
	nonnullable.impala null_list nullable.impala nulls.snappy repeated_no_annotation rle_boolean_encoding single_nan`

func TestOtherWritersFilesAreReadAsPyarrowReadsThem(t *testing.T) {
	dir := t.TempDir()
	testserver.Python(t, "testdata/writers.py", "write", dir)
	files := must(filepath.Glob(filepath.Join(dir, "*.parquet")))(t)
	if len(files) != 12 {
		t.Fatalf("the writers made %v", files)
	}
	module := must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/parquet-go/parquet-go").Output())(t)
	for name := range strings.FieldsSeq(oldWriters) {
		files = append(files, filepath.Join(strings.TrimSpace(string(module)), "testdata", name+".parquet"))
	}
	call := []string{"compare"}
	for _, file := range files {
		copied := filepath.Join(dir, filepath.Base(file)+".copy")
		err := Read(t.Context(), must(storage.Open(filepath.Dir(file)))(t), filepath.Base(file), func(f *File) error {
			var records []arrow.Record
			err := f.Records(t.Context(), Options{}, func(rec arrow.Record, _ int64) error {
				records = append(records, rec)
				return nil
			})
			if err != nil {
				return err
			}
			return os.WriteFile(copied, written(t, parquetfile.Options{}, records...), 0o600)
		})
		if err != nil {
			t.Errorf("%s: %v", filepath.Base(file), err)
			continue
		}
		call = append(call, file, copied)
	}
	if differences := testserver.Python(t, "testdata/writers.py", call...); differences != "" {
		t.Errorf("these columns differ:\n%s", differences)
	}
}
