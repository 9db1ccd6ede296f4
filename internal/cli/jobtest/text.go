package jobtest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/rows/table"
	"github.com/weir/weir/internal/units"
)

// String shows each sink's rows as a table, and then the bad records.
func (r Result) String() string {
	var b strings.Builder
	for _, s := range r.Sinks {
		var mode string
		if s.Mode != "" {
			mode = fmt.Sprintf(" of an aggregate, in %s mode", s.Mode)
		}
		fmt.Fprintf(&b, "Sink %s gets %s%s.\n", table.Escape(s.Description), units.Plural(int64(len(s.Rows)), "row", "rows"), mode)
		if len(s.Rows) > 0 {
			b.WriteString(table.Boxed(s.cells(), true))
		}
		b.WriteString("\n")
	}
	if len(r.BadRecords) == 0 {
		return b.String() + "No record is bad.\n"
	}
	fmt.Fprintf(&b, "%s bad:\n", units.Plural(int64(len(r.BadRecords)), "record is", "records are"))
	for _, bad := range r.BadRecords {
		b.WriteString(table.Escape(bad.String()) + "\n")
	}
	return b.String()
}

// cells has the header first. A column that a row does not write is blank.
func (s SinkResult) cells() [][]string {
	header := slices.Clone(s.columns)
	deletes := func(r Row) bool { return len(r) > 0 && r[len(r)-1].column == deleteMark }
	if slices.ContainsFunc(s.Rows, deletes) && !slices.Contains(header, deleteMark) {
		header = append(header, deleteMark)
	}
	all := [][]string{header}
	for _, row := range s.Rows {
		cells := make([]string, len(header))
		for i, name := range header {
			if len(row) > 0 && row[0].column == name {
				cells[i], row = row[0].text, row[1:]
			}
		}
		all = append(all, cells)
	}
	return all
}

// String gives the record's place and its fault. An expected one has no file.
func (b BadRecord) String() string {
	parts := []string{fmt.Sprintf("%s:%d", b.file, b.Line)}
	if b.file == "" {
		parts[0] = fmt.Sprint("line ", b.Line)
	}
	if b.file == "" && b.Source != "" {
		parts[0] += " of source " + b.Source
	}
	if b.Row != nil {
		parts[0] = "aggregated row " + string(b.Row)
	}
	if b.Sink != "" {
		parts = append(parts, "for sink "+b.Sink)
	}
	if b.Field != "" {
		parts = append(parts, "field "+b.Field)
	}
	if b.Reason != "" {
		parts = append(parts, b.Reason)
	}
	return strings.Join(parts, ": ")
}
