package csv

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/source/decode/internal/fault"
)

// FileRows converts some fields of a [File]'s rows into the columns of a schema.
type FileRows struct{ d *decoder }

// NewFileRows returns an empty set of rows.
func NewFileRows(c Config) (*FileRows, error) {
	f, err := New(c)
	if err != nil {
		return nil, err
	}
	d := f.(*format).newDecoder()
	d.pass.marks.given = d.mark
	return &FileRows{d}, nil
}

// Add converts the file's present row. places has the field of each column.
// After an error the rows are of no more use.
func (r *FileRows) Add(f *File, places []int) error {
	d, m := r.d, &r.d.pass.marks
	m.wary = f.sep == ";"
	for k, place := range places {
		c, one := &d.columns[k], f.scanner.fields[place]
		err := d.convert(c, one)
		switch {
		case err != nil && strings.HasSuffix(err.Error(), "not valid UTF-8"):
			err = fmt.Errorf("%w; set encoding, such as windows-1252", err)
		case m.doubt != nil:
			err = errors.New(m.doubt.reason)
		case m.assumed && m.comma:
			err = fmt.Errorf("the numbers up to %s have both decimal separators; set decimalSeparator to '.' or ','", fault.Excerpt(one.text))
		}
		if err != nil {
			return fmt.Errorf("line %d, column %s: %w", f.line, c.name, err)
		}
	}
	d.table.EndStruct()
	return nil
}

// Record gives the rows. It is valid until they change.
func (r *FileRows) Record() (arrow.Record, error) { return r.d.table.Record() }

// Reset removes the rows.
func (r *FileRows) Reset() { r.d.table.Reset() }

// Size is about the memory that the file's present row takes.
func (f *File) Size() int { return len(f.scanner.line) + 8*len(f.Names) }
