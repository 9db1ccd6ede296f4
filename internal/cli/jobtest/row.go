package jobtest

import "github.com/weir/weir/internal/rows/table"

// A Row is a JSON object whose members keep the order of the columns.
type Row []cell

type cell struct {
	column string
	json   []byte
	// text is the value as a table shows it.
	text string
}

// MarshalJSON implements [json.Marshaler].
func (r Row) MarshalJSON() ([]byte, error) { return r.json(), nil }

func (r Row) json() []byte {
	name := func(i int) string { return r[i].column }
	return table.AppendObject(nil, len(r), name, func(b []byte, i int) []byte { return append(b, r[i].json...) })
}
