// Package fieldid keeps a Parquet field id in an Arrow field's metadata, under
// the key that Arrow's own readers and writers use.
package fieldid

import (
	"strconv"

	"github.com/apache/arrow/go/v17/arrow"
)

const key = "PARQUET:field_id"

// Metadata is that of a field with the id.
func Metadata(id int32) arrow.Metadata {
	return arrow.NewMetadata([]string{key}, []string{strconv.Itoa(int(id))})
}

// Of returns a field's id, if it has one.
func Of(f arrow.Field) (id int32, ok bool) {
	text, _ := f.Metadata.GetValue(key)
	if text == "" {
		return 0, false
	}
	n, err := strconv.ParseInt(text, 10, 32)
	return int32(n), err == nil
}
