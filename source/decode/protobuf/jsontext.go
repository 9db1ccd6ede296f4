package protobuf

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// maxDepth bounds the nesting of the messages in one JSON value. A level of a
// google.protobuf.Struct takes two.
const maxDepth = 1000

func (d *decoder) endJSON(n *node) bool {
	d.text, d.items = d.text[:0], d.items[:0]
	for _, body := range n.occurrences {
		d.items = append(d.items, item{token: token{body: body}})
	}
	if cap(n.occurrences) > 16 {
		n.occurrences = nil
	}
	if !d.writeMessage(n.json, run{0, len(d.items)}, 1) {
		return false
	}
	n.column.AppendBytes(d.text)
	return true
}

func (d *decoder) write(s string) { d.text = append(d.text, s...) }

// writeComma does nothing at the start of an object or an array.
func (d *decoder) writeComma() {
	if last := d.text[len(d.text)-1]; last != '{' && last != '[' {
		d.write(",")
	}
}

func (d *decoder) writeMessage(m *jsonMessage, occurrences run, depth int) bool {
	if depth > maxDepth {
		return d.fail(fmt.Sprintf("messages nest more than %d deep", maxDepth))
	}
	if m.known == knownTimestamp || m.known == knownDuration {
		return d.writeSpan(m.known, occurrences)
	}
	fields, ok := d.scan(m, occurrences)
	switch {
	case !ok:
		return false
	case m.known == notKnown:
		ok = d.writeObject(fields, depth)
	case m.known != knownValue:
		ok = d.writeField(m.first, fields, depth)
	case fields.from == fields.to || d.items[fields.from].field == m.first:
		d.write("null")
	default:
		ok = d.writeField(d.items[fields.from].field, fields, depth)
	}
	d.items = d.items[:fields.from]
	return ok
}

func (d *decoder) writeObject(fields run, depth int) bool {
	d.write("{")
	for fields.from < fields.to {
		occurrences := d.firstField(fields)
		fields.from = occurrences.to
		last := &d.items[occurrences.to-1]
		f := last.field
		if f.implicit && last.bits == 0 {
			continue
		}
		d.writeComma()
		d.text = append(append(append(d.text, '"'), f.name...), '"', ':')
		if !d.spend(len(f.name)/bytesPerFill) || !d.writeField(f, occurrences, depth) {
			return false
		}
	}
	d.write("}")
	return true
}

// writeField writes the value that the occurrences, if any, add up to.
func (d *decoder) writeField(f *jsonField, occurrences run, depth int) bool {
	switch {
	case f.isMap:
		return d.writeMap(f.message, occurrences, depth)
	case f.list:
		return d.writeList(f, occurrences, depth)
	case f.message != nil:
		return d.writeMessage(f.message, occurrences, depth+1)
	case occurrences.from == occurrences.to:
		return d.writeScalar(f, f.zero)
	}
	return d.writeScalar(f, d.items[occurrences.to-1].token)
}

func (d *decoder) writeList(f *jsonField, elements run, depth int) bool {
	d.write("[")
	for i := elements.from; i < elements.to; i++ {
		d.writeComma()
		var ok bool
		switch t := d.items[i].token; {
		case f.message != nil:
			ok = d.writeMessage(f.message, run{i, i + 1}, depth+1)
		case t.wire == f.wire:
			ok = d.writeScalar(f, t)
		default:
			ok = d.writePacked(f, t)
		}
		if !ok {
			return false
		}
	}
	d.write("]")
	return true
}

func (d *decoder) writePacked(f *jsonField, t token) bool {
	b := t.body
	for t.wire = f.wire; ; d.write(",") {
		if b = d.value(&t, b, 0); b == nil || !d.writeScalar(f, t) {
			return false
		}
		if len(b) == 0 {
			return true
		}
	}
}

func (d *decoder) writeMap(m *jsonMessage, entries run, depth int) bool {
	if entries.to-entries.from > 1 && !d.sortEntries(m, entries) {
		return false
	}
	d.write("{")
	keyField, top := m.fields.get(1), len(d.items)
	quote := `"`
	if keyField.kind == protoreflect.StringKind {
		quote = ""
	}
	for i := entries.from; i < entries.to; i++ {
		if i+1 < entries.to && compareKeys(d.items[i], d.items[i+1]) == 0 {
			continue
		}
		d.writeComma()
		d.write(quote)
		key, value, ok := d.entry(m, i)
		if !ok || !d.writeScalar(keyField, key) {
			return false
		}
		d.write(quote)
		if d.write(":"); !d.writeField(m.fields.get(2), value, depth) {
			return false
		}
		d.items = d.items[:top]
	}
	d.write("}")
	return true
}

func (d *decoder) writeSpan(k known, occurrences run) bool {
	var s span
	for _, it := range d.items[occurrences.from:occurrences.to] {
		if !s.merge(d, it.body) {
			return false
		}
	}
	if d.write(`"`); k == knownTimestamp {
		d.text = append(time.Unix(s.seconds, s.nanos).UTC().AppendFormat(d.text, time.RFC3339Nano), '"')
		return s.validTimestamp(d)
	}
	if !s.validDuration(d) {
		return false
	}
	if s.seconds < 0 || s.nanos < 0 {
		d.write("-")
		s = span{-s.seconds, -s.nanos}
	}
	if d.text = strconv.AppendInt(d.text, s.seconds, 10); s.nanos != 0 {
		// The leading 1 keeps the zeros, and gives its place to the point.
		point := len(d.text)
		d.text = bytes.TrimRight(strconv.AppendInt(d.text, 1e9+s.nanos, 10), "0")
		d.text[point] = '.'
	}
	d.write(`s"`)
	return true
}
