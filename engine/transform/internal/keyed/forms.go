package keyed

import (
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/rows/column"
	"github.com/weir/weir/internal/rows/rowcodec"
	"github.com/weir/weir/internal/spark/ddl"
)

// builders gives those of a side's columns in a table of the join's schema.
func (j *Join) builders(side int, table *column.Table) []*column.Builder {
	return table.Children()[side*len(j.Columns[0]):][:len(j.Columns[side])]
}

// decoder reads a side's rows of some form.
func (j *Join) decoder(spec *Spec, side int, f form, table *column.Table) (_ *rowcodec.Decoder, err error) {
	schema := spec.Inputs[side].Schema
	if f.Columns != ddl.Format(schema) {
		if schema, err = ddl.Parse(f.Columns); err != nil {
			return nil, err
		}
	}
	return rowcodec.NewDecoder(schema.Fields(), j.Columns[side], j.builders(side, table))
}

// A pairDecoder adds a join's pairs to a table of its schema.
type pairDecoder struct {
	forms        [2]map[int]*rowcodec.Decoder
	rightColumns []*column.Builder
}

func (j *Join) newPairDecoder(table *column.Table) (_ *pairDecoder, err error) {
	d := &pairDecoder{forms: [2]map[int]*rowcodec.Decoder{{}, {}}, rightColumns: j.builders(rightSpace, table)}
	for side, forms := range j.meta.Forms {
		for _, f := range forms {
			if d.forms[side][f.ID], err = j.decoder(j.spec, side, f, table); err != nil {
				return nil, err
			}
		}
	}
	return d, nil
}

// add takes a left row of some form, followed by the form and the columns of any right row.
func (d *pairDecoder) add(form int, pair []byte) {
	if right := d.forms[leftSpace][form].Row(pair); len(right) > 0 {
		form, used := binary.Uvarint(right)
		d.forms[rightSpace][int(form)].Row(right[used:])
		return
	}
	for _, b := range d.rightColumns {
		b.AppendNull()
	}
}

// reads returns an error if the step cannot use the rows that the metadata tells of.
func (j *Join) reads(spec *Spec, m *stepMetadata) error {
	table, err := column.NewTable(j.Schema)
	for side, forms := range m.Forms {
		for i := 0; i < len(forms) && err == nil; i++ {
			_, err = j.decoder(spec, side, forms[i], table)
		}
	}
	return err
}

// chooseForms finds or adds the form of each side's new rows.
func (j *Join) chooseForms() {
	for side, forms := range j.meta.Forms {
		now := form{Columns: ddl.Format(j.spec.Inputs[side].Schema), Newest: never}
		if i := slices.IndexFunc(forms, func(f form) bool { return f.Columns == now.Columns }); i >= 0 {
			j.forms[side] = forms[i].ID
			continue
		}
		for _, f := range forms {
			now.ID = max(now.ID, f.ID+1)
		}
		j.forms[side], j.meta.Forms[side] = now.ID, append(forms, now)
	}
}

// retireForms forgets the forms that no row has any more.
func (j *Join) retireForms() {
	for side, forms := range j.meta.Forms {
		now := &forms[slices.IndexFunc(forms, func(f form) bool { return f.ID == j.forms[side] })]
		for _, w := range j.perWorker {
			found := w.written[side][:]
			if side == leftSpace && j.Latest {
				found = w.written[timerSpace][:]
			}
			for _, c := range found {
				if c.Bytes > 0 {
					now.Newest = max(now.Newest, c.Newest)
				}
			}
		}
		j.meta.Forms[side] = slices.DeleteFunc(forms, func(f form) bool { return f.Newest == never || f.Newest < j.now.Horizon })
	}
}
