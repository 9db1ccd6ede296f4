package fileaudit

import (
	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/sink/audit"
)

// VisitRows passes on the rows of a record that has the named ones of the columns, in order.
func VisitRows(rec arrow.Record, columns audit.Columns, visit func(*audit.Row)) {
	var places []int
	for place, name := range columns {
		if name != "" {
			places = append(places, place)
		}
	}
	visitRows(rec, places, audit.Row{Offset: audit.Unknown, Partition: audit.Unknown}, visit)
}
