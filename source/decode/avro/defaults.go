package avro

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
)

// maxDefaultSteps ends defaults that, through the defaults of their own
// fields, multiply or never end.
const maxDefaultSteps = 1 << 16

// encodeDefault gives a field's default in the binary encoding, so that it is
// read as any value is. It reports false if there is no valid one.
func encodeDefault(f *field) ([]byte, bool) {
	var e encoder
	ok := f.hasDefault && e.value(f.schema, f.fallback, 0)
	return e.out, ok
}

type encoder struct {
	out   []byte
	steps int
}

func (e *encoder) long(v int) { e.out = binary.AppendVarint(e.out, int64(v)) }

func (e *encoder) value(s *schema, v any, depth int) bool {
	if e.steps++; e.steps > maxDefaultSteps || depth > maxDepth || len(e.out) > maxSchemaBytes {
		return false
	}
	if s.kind == unionKind {
		start := len(e.out)
		for i, b := range s.branches {
			e.out = e.out[:start]
			if e.long(i); e.value(b, v, depth+1) {
				return true
			}
		}
		return false
	}
	switch v := v.(type) {
	case bool:
		if e.out = append(e.out, 0); v {
			e.out[len(e.out)-1] = 1
		}
		return s.kind == booleanKind
	case json.Number:
		return e.number(s.kind, string(v))
	case string:
		return e.text(s, v)
	case []any:
		return s.kind == arrayKind && e.block(len(v), func(i int) bool { return e.value(s.items, v[i], depth+1) })
	case map[string]any:
		return e.object(s, v, depth)
	}
	return s.kind == nullKind
}

func (e *encoder) number(k kind, text string) bool {
	switch k {
	case intKind, longKind:
		n, err := strconv.ParseInt(text, 10, 64)
		e.out = binary.AppendVarint(e.out, n)
		return err == nil && (k == longKind || n == int64(int32(n)))
	case floatKind:
		f, err := strconv.ParseFloat(text, 32)
		e.out = binary.LittleEndian.AppendUint32(e.out, math.Float32bits(float32(f)))
		return err == nil
	}
	f, err := strconv.ParseFloat(text, 64)
	e.out = binary.LittleEndian.AppendUint64(e.out, math.Float64bits(f))
	return err == nil && k == doubleKind
}

func (e *encoder) text(s *schema, text string) bool {
	switch s.kind {
	case floatKind, doubleKind:
		return (text == "NaN" || text == "Infinity" || text == "-Infinity") && e.number(s.kind, text)
	case enumKind:
		i := slices.Index(s.symbols, text)
		e.long(i)
		return i >= 0
	case stringKind:
		e.long(len(text))
		e.out = append(e.out, text...)
		return true
	}
	// Each character stands for one byte.
	characters := []rune(text)
	if s.kind == bytesKind {
		e.long(len(characters))
	}
	for _, c := range characters {
		if e.out = append(e.out, byte(c)); c > 0xFF {
			return false
		}
	}
	return s.kind == bytesKind || s.kind == fixedKind && len(characters) == s.size
}

func (e *encoder) object(s *schema, o map[string]any, depth int) bool {
	if s.kind == mapKind {
		keys, key := slices.Sorted(maps.Keys(o)), &schema{kind: stringKind}
		return e.block(len(keys), func(i int) bool { return e.text(key, keys[i]) && e.value(s.items, o[keys[i]], depth+1) })
	}
	for _, f := range s.fields {
		v, given := o[f.name]
		if !given {
			v, given = f.fallback, f.hasDefault
		}
		if !given || !e.value(f.schema, v, depth+1) {
			return false
		}
	}
	return s.kind == recordKind
}

func (e *encoder) block(count int, item func(int) bool) bool {
	if count > 0 {
		e.long(count)
	}
	for i := range count {
		if !item(i) {
			return false
		}
	}
	e.long(0)
	return true
}
