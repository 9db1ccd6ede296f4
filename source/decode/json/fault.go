package json

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/ddl"
	"github.com/weir/weir/source"
)

// failed stands in for a position once the decoder's fault is set.
const failed = -1

// A fault says why the current record is bad. Its path is put together as the
// readers return, so that good records pay nothing for it.
type fault struct {
	path, reason string
}

func (f fault) reject(index int) source.Reject {
	return source.Reject{Index: index, Field: strings.TrimPrefix(f.path, "."), Reason: f.reason}
}

func (d *decoder) fail(reason string) int {
	d.fault = fault{reason: reason}
	return failed
}

func (d *decoder) inField(name string) int {
	if name == "" || len(name) > maxName || strings.ContainsFunc(name, needsQuotes) {
		return d.inEntry(name)
	}
	d.fault.path = "." + name + d.fault.path
	return failed
}

func needsQuotes(r rune) bool { return r == '.' || r == '[' || !strconv.IsPrint(r) }

func (d *decoder) inEntry(key string) int {
	d.fault.path = "[" + quote([]byte(key), maxName) + "]" + d.fault.path
	return failed
}

func (d *decoder) inElement(index int) int {
	d.fault.path = "[" + strconv.Itoa(index) + "]" + d.fault.path
	return failed
}

// keyAt reads again a key that has been read without fault.
func (d *decoder) keyAt(t text, i int) string {
	key, _ := d.str(t, i)
	return string(key)
}

func (d *decoder) syntax(i int, want string) int {
	if i >= d.size {
		return d.fail(fmt.Sprintf("invalid JSON: the record ends after %d bytes; expected %s", d.size, want))
	}
	return d.fail(fmt.Sprintf("invalid JSON at byte %d: expected %s, found %s", i+1, want, excerpt(d.padded[i:d.size])))
}

// mismatch fails on a value of the wrong kind, or on its syntax if that is bad.
func (d *decoder) mismatch(want string, n *node, t text, i int) int {
	end := d.skip(t, i, 0)
	if end == failed {
		return failed
	}
	found := excerpt(d.padded[i:end])
	if t.at(i) == '"' {
		found = "the string " + excerpt(d.padded[i+1:end-1])
	}
	return d.fail(fmt.Sprintf("expected %s for %s, found %s", want, n.typeName(), found))
}

func (d *decoder) unconvertible(n *node, value []byte, err error) int {
	return d.fail(fmt.Sprintf("not a valid %s: %s %v", n.typeName(), excerpt(value), err))
}

func (d *decoder) overfilled() int {
	return d.fail("the record would fill too many nulls for its size; " +
		"declare a wide, sparse STRUCT in an ARRAY or MAP as a MAP or a STRING")
}

// typeName leaves out what a nested type holds, which may be long.
func (n *node) typeName() string {
	name, _, _ := strings.Cut(ddl.FormatType(n.column.Field().Type), "<")
	return name
}

// Messages end up in logs, so they quote only this many bytes of a record.
const (
	maxExcerpt = 40
	maxName    = 128
)

func excerpt(s []byte) string { return quote(s, maxExcerpt) }

func quote(s []byte, limit int) string {
	if len(s) <= limit {
		return strconv.Quote(string(s))
	}
	for cut := 1; cut < utf8.UTFMax && !utf8.RuneStart(s[limit]); cut++ {
		limit--
	}
	return strconv.Quote(string(s[:limit])) + "..."
}
