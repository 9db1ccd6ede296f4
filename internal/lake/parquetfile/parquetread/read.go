// Package parquetread gives a whole Parquet file as plain Go values, for tests
// to compare.
package parquetread

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/lake/parquetfile/arrowtest"
	"github.com/weir/weir/internal/lake/parquetscan"
)

// ReadRows returns every row of a file, by column name. The values are:
//
//	NULL                        nil
//	BOOLEAN                     bool
//	TINYINT to BIGINT           int8, int16, int32, int64
//	FLOAT, DOUBLE               float32, float64
//	DECIMAL                     string, with every digit of the scale: "12.50"
//	STRING, BINARY              string, []byte
//	DATE, either TIMESTAMP      time.Time in UTC
//	ARRAY                       []any
//	STRUCT                      map[string]any
//	MAP                         map[string]any, keys as fmt.Sprint prints them
func ReadRows(path string) ([]map[string]any, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	rows, err := Read(f, info.Size())
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return rows, nil
}

// Read is ReadRows for a file that is open or in memory.
func Read(r io.ReaderAt, size int64) (rows []map[string]any, _ error) {
	file, err := parquetscan.Open(r, size)
	if err != nil {
		return nil, err
	}
	err = file.Records(context.Background(), parquetscan.Options{}, func(rec arrow.Record, _ int64) error {
		rows = append(rows, arrowtest.Rows(rec)...)
		return nil
	})
	return rows, err
}
