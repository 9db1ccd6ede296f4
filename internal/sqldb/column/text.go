package column

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/google/uuid"
)

// toText writes anything but a string as JSON does, and a scalar without quotes.
func toText(from arrow.DataType) binder {
	switch from.ID() {
	case arrow.STRING:
		return bytesOf
	case arrow.BINARY:
		return nil
	}
	return checked(formatted(jsonOf(from)), func(c *Cell) error {
		if c.Bytes[0] == '"' {
			c.Bytes = c.Bytes[1 : len(c.Bytes)-1]
		}
		return nil
	})
}

// checkText leaves the value out of its errors, which reach logs.
func (t *Type) checkText(c *Cell) error {
	switch text := c.Bytes; {
	case t.NoNUL && bytes.IndexByte(text, 0) >= 0:
		return t.cannotHold("text with a NUL character")
	case t.Length > 0 && len(text) > t.Length && t.InBytes:
		return t.cannotHold("text that is too long: %d bytes", len(text))
	case t.Length > 0 && len(text) > t.Length && utf8.RuneCount(text) > t.Length:
		return t.cannotHold("text that is too long: %d characters", utf8.RuneCount(text))
	case t.Trims && len(text) > 0 && text[len(text)-1] == ' ':
		return t.cannotHold("text that ends in a space")
	case t.Members != nil && !slices.Contains(t.Members, view(text)):
		return t.cannotHold("text that is none of its members")
	case t.Coerces && changesAsNumber(text):
		return t.cannotHold("text that looks like a number, which SQLite would rewrite; use a TEXT column")
	}
	return nil
}

var numberLike = regexp.MustCompile(`^[\s\v]*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?[\s\v]*$`)

// changesAsNumber reports whether text such as 007 would read back as another.
func changesAsNumber(text []byte) bool {
	if len(text) == 0 || text[0] > '9' || !numberLike.Match(text) {
		return false
	}
	n, err := strconv.ParseInt(view(text), 10, 64)
	return err != nil || strconv.FormatInt(n, 10) != view(text)
}

// checkParsed keeps a time of day or an interval from losing part of a second.
func (t *Type) checkParsed(c *Cell) error {
	if point := bytes.LastIndexByte(c.Bytes, '.'); point >= 0 && t.Scale != Unlimited {
		fraction := c.Bytes[point+1:]
		fraction = fraction[:len(fraction)-len(bytes.TrimLeft(fraction, "0123456789"))]
		if len(bytes.TrimRight(fraction, "0")) > t.Scale {
			return t.cannotHold("%.50s without rounding it", c.Bytes)
		}
	}
	return t.checkText(c)
}

func (t *Type) checkBinary(c *Cell) error {
	if t.Length > 0 && len(c.Bytes) != t.Length {
		return t.cannotHold("%d bytes", len(c.Bytes))
	}
	return nil
}

func toUUID(from arrow.DataType, to *Type) binder {
	switch from.ID() {
	case arrow.BINARY:
		return checked(bytesOf, (&Type{Name: to.Name, Length: 16}).checkBinary)
	case arrow.STRING:
		return checked(bytesOf, func(c *Cell) error {
			id, err := uuid.ParseBytes(c.Bytes)
			if err != nil || len(c.Bytes) == 38 && (c.Bytes[0] != '{' || c.Bytes[37] != '}') {
				return to.cannotHold("text that is not a UUID")
			}
			c.scratch = append(c.scratch[:0], id[:]...)
			c.Bytes = c.scratch
			return nil
		})
	}
	return nil
}
