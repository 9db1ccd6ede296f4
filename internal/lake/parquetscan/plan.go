package parquetscan

import (
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/internal/lake/fieldid"
	"github.com/weir/weir/internal/rows/widen"
	"github.com/weir/weir/internal/spark/ddl"
)

// A column makes one array of each record.
type column struct {
	target arrow.DataType
	// node is nil if the file lacks the column, which is then null.
	node    *node
	members []*column
	// cursor is a leaf's own. For others it is that of any leaf below, whose
	// levels tell where they are null and where they repeat.
	cursor *cursor
	// conversions turn a leaf's values into the target's.
	conversions []conversion
}

// A planner matches the columns that are wanted with the file's.
type planner struct {
	byID     bool
	calendar calendar
	cursors  []*cursor
}

func (p *planner) newCursor(leaf *element) *cursor {
	c := &cursor{pages: pages{leaf: leaf}}
	p.cursors = append(p.cursors, c)
	return c
}

// fields plans the wanted fields of a struct, or of the file.
func (p *planner) fields(parent *node, wanted []arrow.Field) ([]*column, error) {
	ids, names, folded := map[int32]*node{}, map[string]*node{}, map[string][]*node{}
	for _, m := range parent.members {
		lower := strings.ToLower(m.name)
		ids[m.id], names[m.name], folded[lower] = m, m, append(folded[lower], m)
	}
	delete(ids, 0) // which is also the id of a column without one
	columns := make([]*column, len(wanted))
	for i, f := range wanted {
		found := names[f.Name]
		id, hasID := fieldid.Of(f)
		switch alike := folded[strings.ToLower(f.Name)]; {
		case p.byID && hasID && id != 0:
			found = ids[id]
		case found != nil || len(alike) == 0:
		case len(alike) == 1:
			found = alike[0]
		default:
			return nil, fmt.Errorf("%q could be column %s or %s; spell it as one of them", f.Name, alike[0].path, alike[1].path)
		}
		var err error
		if columns[i], err = p.column(found, f.Type); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

func (p *planner) column(n *node, target arrow.DataType) (c *column, err error) {
	if n == nil || n.firstLeaf() == nil || target.ID() == arrow.NULL {
		return &column{target: target}, nil
	}
	if n.leaf != nil {
		return p.leaf(n, target)
	}
	if n.kind != target.ID() {
		return nil, mismatch(n, target)
	}
	c = &column{target: target, node: n}
	first := len(p.cursors)
	switch t := target.(type) {
	case *arrow.StructType:
		c.members, err = p.fields(n, t.Fields())
	case *arrow.MapType:
		c.members, err = p.inOrder(n, t.KeyType(), t.ItemType())
	case *arrow.ListType:
		c.members, err = p.inOrder(n, t.Elem())
	}
	if len(p.cursors) == first {
		p.newCursor(n.firstLeaf())
	}
	c.cursor = p.cursors[first]
	return c, err
}

func (p *planner) inOrder(n *node, targets ...arrow.DataType) (columns []*column, err error) {
	columns = make([]*column, len(targets))
	for i, target := range targets {
		if columns[i], err = p.column(n.members[i], target); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

func (p *planner) leaf(n *node, target arrow.DataType) (*column, error) {
	if _, alwaysNull := n.leaf.logicalType().(*format.NullType); alwaysNull {
		return &column{target: target}, nil
	}
	stored, convert, err := leafType(n.leaf, p.calendar)
	if err != nil {
		return nil, err
	}
	adapt, ok := adaptation(stored, target)
	if !ok {
		return nil, mismatch(n, target)
	}
	return &column{target: target, node: n, cursor: p.newCursor(n.leaf), conversions: []conversion{convert, adapt}}, nil
}

// adaptation reports whether values of one type can be read as another, and how.
// Besides wider types it allows for the annotations that some writers leave out.
func adaptation(stored, target arrow.DataType) (conversion, bool) {
	isBytes := func(t arrow.DataType) bool { return t.ID() == arrow.STRING || t.ID() == arrow.BINARY }
	stamp, wantsTime := target.(*arrow.TimestampType)
	switch {
	case arrow.TypeEqual(stored, target), isBytes(stored) && isBytes(target):
		return nil, true
	case wantsTime && stamp.Unit != arrow.Microsecond:
		return nil, false
	case wantsTime && stored.ID() == arrow.TIMESTAMP, stored.ID() == arrow.INT32 && target.ID() == arrow.DATE32:
		return nil, true
	case stored.ID() == arrow.INT32 && target.ID() == arrow.INT8:
		return each(narrow[int8]), true
	case stored.ID() == arrow.INT32 && target.ID() == arrow.INT16:
		return each(narrow[int16]), true
	}
	return func(v values) (values, error) {
		wide, err := widen.Data(array.NewData(stored, v.count, []*memory.Buffer{nil, memory.NewBufferBytes(v.data)}, nil, 0, 0), target)
		if err != nil {
			return v, err
		}
		return values{count: v.count, data: wide.Buffers()[1].Bytes(), width: target.(arrow.FixedWidthDataType).Bytes()}, nil
	}, widen.Allowed(stored, target)
}

func mismatch(n *node, target arrow.DataType) error {
	stored, err := n.arrowType()
	if err != nil {
		return err
	}
	return fmt.Errorf("column %s is %s in the file, and cannot be read as %s", n.path, ddl.FormatType(stored), ddl.FormatType(target))
}
