package avro

import (
	"encoding/base64"
	"math"
	"strconv"
)

// Values that have no columns are walked by the writer's schema alone, which
// may be recursive: to skip them, or to write them as JSON text.

func readSkipped(d *decoder, n *node, b []byte, i int) int { return d.skip(n.writer, b, i, 0) }

func readAsText(d *decoder, n *node, b []byte, i int) int {
	d.scratch = d.scratch[:0]
	i = d.json(n.writer, b, i, 0)
	n.column.AppendBytes(d.scratch)
	return i
}

func (d *decoder) overfilled() int {
	return d.failf("the record holds too many values for its size")
}

// enter pays for the fields of a record, which may take no bytes.
func (d *decoder) enter(s *schema, depth int) bool {
	switch {
	case depth > maxDepth:
		d.failf("values nest more than %d deep", maxDepth)
	case !d.spend(len(s.fields)):
		d.overfilled()
	default:
		return true
	}
	return false
}

func (d *decoder) skip(s *schema, b []byte, i, depth int) int {
	switch s.kind {
	case nullKind:
	case booleanKind:
		_, i = d.boolean(b, i)
	case intKind, longKind, enumKind:
		_, i = d.long(b, i)
	case floatKind, doubleKind:
		_, i = d.real(s.kind, b, i)
	case bytesKind, stringKind, fixedKind:
		_, i = d.blob(s, b, i)
	case unionKind:
		var branch int
		if branch, i = d.index("union branch", len(s.branches), b, i); i != failed {
			i = d.skip(s.branches[branch], b, i, depth)
		}
	default:
		if !d.enter(s, depth) {
			return failed
		}
		if s.items != nil {
			return d.skipItems(s, b, i, depth+1)
		}
		for f := 0; f < len(s.fields) && i != failed; f++ {
			i = d.skip(s.fields[f].schema, b, i, depth+1)
		}
	}
	return i
}

func (d *decoder) skipItems(s *schema, b []byte, i, depth int) int {
	for count := 0; i != failed; count-- {
		if count == 0 {
			if count, i = d.block(1, b, i); count == 0 {
				break
			}
		}
		if s.kind == mapKind {
			if _, i = d.bytes(b, i); i == failed {
				break
			}
		}
		i = d.skip(s.items, b, i, depth)
	}
	return i
}

// json adds a value to the scratch space as JSON text.
func (d *decoder) json(s *schema, b []byte, i, depth int) int {
	var choice int
	switch s.kind {
	case unionKind:
		if choice, i = d.index("union branch", len(s.branches), b, i); i == failed {
			return failed
		}
		return d.json(s.branches[choice], b, i, depth)
	case enumKind:
		if choice, i = d.index("enum symbol", len(s.symbols), b, i); i == failed || !d.jsonName(s.symbols[choice]) {
			return failed
		}
		return i
	case recordKind, arrayKind, mapKind:
		if !d.enter(s, depth) {
			return failed
		}
		if s.items != nil {
			return d.jsonItems(s, b, i, depth+1)
		}
		return d.jsonFields(s, b, i, depth+1)
	}
	return d.jsonLeaf(s, b, i)
}

func (d *decoder) put(c byte) { d.scratch = append(d.scratch, c) }

// closeWith ends a list whose every item was followed by a comma.
func (d *decoder) closeWith(c byte) {
	if last := len(d.scratch) - 1; d.scratch[last] == ',' {
		d.scratch = d.scratch[:last]
	}
	d.put(c)
}

// jsonName pays for text that comes from the schema, not the record.
func (d *decoder) jsonName(name string) bool {
	if d.scratch = appendQuoted(d.scratch, name); !d.spend(len(name) / slotBytes) {
		d.overfilled()
		return false
	}
	return true
}

func (d *decoder) jsonFields(s *schema, b []byte, i, depth int) int {
	d.put('{')
	for _, f := range s.fields {
		if !d.jsonName(f.name) {
			return failed
		}
		d.put(':')
		if i = d.json(f.schema, b, i, depth); i == failed {
			return failed
		}
		d.put(',')
	}
	d.closeWith('}')
	return i
}

func (d *decoder) jsonItems(s *schema, b []byte, i, depth int) int {
	brackets := "[]"
	if s.kind == mapKind {
		brackets = "{}"
	}
	d.put(brackets[0])
	for count := 0; i != failed; count-- {
		if count == 0 {
			if count, i = d.block(1, b, i); count == 0 {
				break
			}
		}
		if s.kind == mapKind {
			var key []byte
			if key, i = d.text(b, i); i == failed {
				break
			}
			d.scratch = append(appendQuoted(d.scratch, key), ':')
		}
		i = d.json(s.items, b, i, depth)
		d.put(',')
	}
	d.closeWith(brackets[1])
	return i
}

func (d *decoder) jsonLeaf(s *schema, b []byte, i int) int {
	switch s.kind {
	case nullKind:
		d.scratch = append(d.scratch, "null"...)
		return i
	case booleanKind:
		v, i := d.boolean(b, i)
		d.scratch = strconv.AppendBool(d.scratch, v)
		return i
	case intKind, longKind:
		v, i := d.integer(s.kind, b, i)
		d.scratch = strconv.AppendInt(d.scratch, v, 10)
		return i
	case floatKind, doubleKind:
		v, i := d.real(s.kind, b, i)
		d.scratch = appendReal(d.scratch, v, s.kind)
		return i
	case stringKind:
		v, i := d.text(b, i)
		d.scratch = appendQuoted(d.scratch, v)
		return i
	}
	v, i := d.blob(s, b, i)
	switch {
	case s.logical != decimal:
		d.scratch = append(base64.StdEncoding.AppendEncode(append(d.scratch, '"'), v), '"')
	case i == failed || !d.setUnscaled(v):
		return failed
	default:
		d.scratch = appendDecimal(d.scratch, &d.unscaled, s.scale)
	}
	return i
}

func appendReal(out []byte, v float64, k kind) []byte {
	switch {
	case math.IsNaN(v):
		return append(out, `"NaN"`...)
	case math.IsInf(v, 1):
		return append(out, `"Infinity"`...)
	case math.IsInf(v, -1):
		return append(out, `"-Infinity"`...)
	case k == floatKind:
		return strconv.AppendFloat(out, v, 'g', -1, 32)
	}
	return strconv.AppendFloat(out, v, 'g', -1, 64)
}

func appendQuoted[T string | []byte](out []byte, s T) []byte {
	const digits = "0123456789abcdef"
	out = append(out, '"')
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"' || c == '\\':
			out = append(out, '\\', c)
		case c < ' ':
			out = append(out, '\\', 'u', '0', '0', digits[c>>4], digits[c&15])
		default:
			out = append(out, c)
		}
	}
	return append(out, '"')
}
