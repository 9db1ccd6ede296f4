package protobuf

import (
	"encoding/base64"
	"math"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"
)

func (d *decoder) writeScalar(f *jsonField, t token) bool {
	switch f.kind {
	case protoreflect.StringKind:
		return d.writeString(t.body)
	case protoreflect.BytesKind:
		d.text = append(base64.StdEncoding.AppendEncode(append(d.text, '"'), t.body), '"')
		return true
	case protoreflect.FloatKind:
		d.writeFloat(float64(math.Float32frombits(uint32(t.bits))), 32)
		return true
	case protoreflect.DoubleKind:
		d.writeFloat(math.Float64frombits(t.bits), 64)
		return true
	}
	v, ok := d.integer(f.kind, t.bits)
	switch start := len(d.text); {
	case f.enum != nil:
		d.text = append(f.enum.appendName(append(d.text, '"'), int32(v)), '"')
		return ok && d.spend((len(d.text)-start)/bytesPerFill)
	case f.kind == protoreflect.BoolKind:
		d.text = strconv.AppendBool(d.text, v != 0)
	case unsigned64(f.kind):
		d.text = strconv.AppendUint(d.text, uint64(v), 10)
	default:
		d.text = strconv.AppendInt(d.text, v, 10)
	}
	return ok
}

// writeFloat uses an exponent where JavaScript does.
func (d *decoder) writeFloat(v float64, bits int) {
	size, small, large := math.Abs(v), 1e-6, 1e21
	if bits == 32 {
		small, large = float64(float32(small)), float64(float32(large))
	}
	switch {
	case math.IsNaN(v):
		d.write(`"NaN"`)
	case math.IsInf(v, 1):
		d.write(`"Infinity"`)
	case math.IsInf(v, -1):
		d.write(`"-Infinity"`)
	case size != 0 && (size < small || size >= large):
		d.text = strconv.AppendFloat(d.text, v, 'e', -1, bits)
		if n := len(d.text); string(d.text[n-4:n-1]) == "e-0" {
			d.text = append(d.text[:n-2], d.text[n-1])
		}
	default:
		d.text = strconv.AppendFloat(d.text, v, 'f', -1, bits)
	}
}

var shortEscapes = [...]byte{'"': '"', '\\': '\\', '\n': 'n', '\r': 'r', '\t': 't'}

func (d *decoder) writeString(s []byte) bool {
	if !utf8.Valid(s) {
		return d.notText(s)
	}
	const hex = "0123456789abcdef"
	text := append(d.text, '"') //nolint:gocritic // It is stored back at the end.
	for _, c := range s {
		switch {
		case c >= ' ' && c != '"' && c != '\\':
			text = append(text, c)
		case shortEscapes[c] != 0:
			text = append(text, '\\', shortEscapes[c])
		default:
			text = append(text, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	d.text = text
	d.write(`"`)
	return true
}
