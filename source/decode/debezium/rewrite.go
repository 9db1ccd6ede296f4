package debezium

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/expr/jsontext"
	"github.com/weir/weir/source"
)

// A rewriter copies valid JSON to out, with Debezium's encodings spelled as
// the JSON format reads them.
type rewriter struct {
	out []byte
	digits
	text, decoded []byte // scratch space
}

// member begins one of the object that is being written.
func (r *rewriter) member(key string) {
	if last := r.out[len(r.out)-1]; last != '{' && last != '[' {
		r.out = append(r.out, ',')
	}
	if key != "" {
		r.out = append(append(r.out, key...), ':')
	}
}

func (r *rewriter) value(text string, p *plan) *source.Reject {
	switch {
	case p == nil || text == "null":
	case p.members == nil && p.column != arrow.LIST && p.column != arrow.MAP:
		if err := r.leaf(text, p); err != nil {
			return &source.Reject{Reason: fmt.Sprintf("%.60s %v", text, err)}
		}
		return nil
	case text[0] == '[' && p.column == arrow.LIST, text[0] == '{' && p.column != arrow.LIST:
		return r.items(text, p)
	}
	r.out = append(r.out, text...)
	return nil
}

func (r *rewriter) items(text string, p *plan) *source.Reject {
	r.out = append(r.out, text[0])
	for key, value := range jsontext.Items(text) {
		inner := p.element
		if p.members != nil {
			inner = p.members[string(r.folded(key))]
		}
		r.member(key)
		if fault := r.value(value, inner); fault != nil {
			fault.Field = strings.Trim(strings.Trim(key, `"`)+"."+fault.Field, ".")
			return fault
		}
	}
	r.out = append(r.out, text[len(text)-1])
	return nil
}

// folded gives a key's content in lower case.
func (r *rewriter) folded(key string) []byte {
	r.text, r.decoded = jsontext.AppendUnquoted(r.text[:0], key), r.decoded[:0]
	for _, c := range view(r.text) {
		r.decoded = utf8.AppendRune(r.decoded, unicode.ToLower(c))
	}
	return r.decoded
}

var (
	errNoUnit = errors.New("is a time in an unknown unit; give the column one of Timestamp (milliseconds), MicroTimestamp " +
		"and NanoTimestamp under encodings, or let the connector embed its schemas")
	errNoScale = errors.New("may be digits or base64; give the column String or Decimal(SCALE) under encodings, " +
		"or let the connector embed its schemas")
	errNotBase64 = errors.New("is not a decimal in base64; if it is digits, give the column String under encodings")
	errNotWhole  = errors.New("is not a whole number of 64 bits")
	errNotScaled = errors.New("is not a VariableScaleDecimal, which has a scale and a value")
)

func (r *rewriter) leaf(text string, p *plan) (err error) {
	isNumber, isText := text[0] == '-' || text[0]-'0' <= 9, text[0] == '"'
	isTime := p.column == arrow.TIMESTAMP || p.column == arrow.DATE32
	switch {
	case isObject(text) && !isTime:
		return r.scaled(text)
	case isText && p.kind == unscaled:
		return r.decimal(text, p.scale)
	case isText && p.kind == unknown && p.column == arrow.DECIMAL128:
		return errNoScale
	case isNumber && (p.kind == days || p.kind == wallTime || p.kind == timeOfDay):
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return errNotWhole
		}
		r.out, err = p.appendTime(append(r.out, '"'), n)
		r.out = append(r.out, '"')
		return err
	case isNumber && isTime:
		return errNoUnit
	}
	r.out = append(r.out, text...)
	return nil
}

func (r *rewriter) scaled(text string) error {
	var scale, value string
	for key, item := range jsontext.Items(text) {
		switch key {
		case `"scale"`:
			scale = item
		case `"value"`:
			value = item
		}
	}
	n, err := strconv.Atoi(scale)
	if err != nil || !strings.HasPrefix(value, `"`) {
		return errNotScaled
	}
	return r.decimal(value, n)
}

func (r *rewriter) decimal(quoted string, scale int) (err error) {
	r.text = jsontext.AppendUnquoted(r.text[:0], quoted)
	if r.decoded, err = base64.StdEncoding.AppendDecode(r.decoded[:0], r.text); err != nil {
		return errNotBase64
	}
	r.out, err = r.append(append(r.out, '"'), r.decoded, scale)
	r.out = append(r.out, '"')
	return err
}
