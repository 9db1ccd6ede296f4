package parquetscan

import (
	"errors"
	"fmt"
	"math"
)

var errShortColumn = errors.New("it ends before the last row")

// A cursor moves the entries of one leaf column from its pages into a record.
type cursor struct {
	pages pages
	// entry and value are the next to take from the page.
	entry, value int

	// rep, def and taken are the record's so far. The levels' memory is reused.
	rep, def []byte
	taken    values
}

// reset starts a record, with room for one like the last.
func (c *cursor) reset() {
	last := c.taken
	c.rep, c.def = c.rep[:0], c.def[:0]
	c.taken = values{width: c.pages.leaf.width(), data: make([]byte, 0, len(last.data)+len(last.data)/16)}
	if c.taken.width == 0 {
		c.taken.offsets = make([]uint32, 1, last.count+last.count/16+1)
	}
}

// size is about what the record's entries take in memory.
func (c *cursor) size() int { return len(c.taken.data) + len(c.def)*max(4, c.taken.width) }

// more reports whether the chunk has another entry, and makes sure that the page has it.
func (c *cursor) more() (bool, error) {
	for c.entry >= c.pages.entries {
		if c.pages.left <= 0 {
			return false, nil
		}
		if err := c.pages.next(); err != nil {
			return false, fmt.Errorf("a page is damaged: %w", err)
		}
		c.entry, c.value = 0, 0
	}
	return true, nil
}

// fit lowers a number of rows, though not below one, to those that begin in the
// page and that a dictionary does not blow up beyond a number of bytes.
func (c *cursor) fit(rows, bytes int) (int, error) {
	if more, err := c.more(); err != nil {
		return 0, err
	} else if !more {
		return 0, errShortColumn
	}
	p := &c.pages
	entries := p.entries - c.entry
	if p.indexed {
		entries = min(entries, max(1, bytes/max(1, p.longest)))
	}
	if p.leaf.rep == 0 {
		return min(rows, entries), nil
	}
	if p.rep[c.entry] != 0 {
		return 0, errors.New("it starts in the middle of a row")
	}
	_, begun := span(p.rep[c.entry:][:entries], rows)
	return begun, nil
}

// span counts the entries before the start of one row too many, and the rows that they begin.
func span(rep []byte, rows int) (entries, begun int) {
	for i, level := range rep {
		if level != 0 {
			continue
		}
		if begun == rows {
			return i, begun
		}
		begun++
	}
	return len(rep), begun
}

// take adds rows that fit. The last may go on in later pages.
func (c *cursor) take(rows int) error {
	p := &c.pages
	if p.leaf.rep == 0 {
		return c.takeEntries(rows)
	}
	for {
		entries, begun := span(p.rep[c.entry:], rows)
		rows -= begun
		if err := c.takeEntries(entries); err != nil || c.entry < p.entries {
			return err
		}
		if more, err := c.more(); !more {
			return err
		}
	}
}

func (c *cursor) takeEntries(n int) error {
	p := &c.pages
	if p.leaf.rep > 0 {
		c.rep = append(c.rep, p.rep[c.entry:][:n]...)
	}
	if p.leaf.def > 0 {
		c.def = append(c.def, p.def[c.entry:][:n]...)
	}
	present := p.present(c.entry, n)
	switch {
	case present == 0:
	case p.indexed:
		c.taken.appendIndexed(&p.dictionary, p.indexes[c.value:][:present])
	default:
		c.taken.appendRange(&p.values, c.value, present)
	}
	c.entry += n
	c.value += present
	if len(c.taken.data) > math.MaxInt32 {
		return errors.New("one row holds more than 2 GiB")
	}
	return nil
}
