package protobuf

import (
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/source"
)

// A fault says why the current record is bad. Its path is put together as the
// readers return false, so that good records pay nothing for it.
type fault struct {
	path, reason string
}

func (f fault) reject(index int) source.Reject {
	return source.Reject{Index: index, Field: strings.TrimPrefix(f.path, "."), Reason: f.reason}
}

func (d *decoder) fail(reason string) bool {
	d.fault = fault{reason: reason}
	return false
}

// inField adds the member in which the fault lies. For a repeated one, that is
// the element being read.
func (d *decoder) inField(m *node) bool {
	if m.repeated && m.elements > 0 {
		d.fault.path = "[" + strconv.Itoa(m.elements-1) + "]" + d.fault.path
	}
	if m.name != "" {
		d.fault.path = "." + m.name + d.fault.path
	}
	return false
}

func (d *decoder) malformed(what string) bool { return d.fail("invalid Protobuf: " + what) }

func (d *decoder) badVarint(size int) bool {
	if size == 0 {
		return d.malformed("the message ends in the middle of a field")
	}
	return d.malformed("a number has more than 64 bits")
}

var wireNames = [...]string{
	protowire.VarintType: "a varint", protowire.Fixed64Type: "a 64-bit number", protowire.Fixed32Type: "a 32-bit number",
	protowire.BytesType: "text, bytes or a message", protowire.StartGroupType: "a group",
}

// wrongWire fails where Protobuf's own readers would drop the value as unknown.
func (d *decoder) wrongWire(found protowire.Type, want string) bool {
	return d.fail(fmt.Sprintf("expected %s, found %s; the record may be of another message type", want, wireNames[found]))
}

func (d *decoder) notText(b []byte) bool {
	const maxExcerpt = 40
	excerpt := strconv.Quote(string(b[:min(len(b), maxExcerpt)]))
	if len(b) > maxExcerpt {
		excerpt += "..."
	}
	return d.fail("not a valid STRING: " + excerpt + " is not UTF-8")
}

// spend takes from what the current record may fill.
func (d *decoder) spend(cost int) bool {
	d.fill -= cost
	return d.fill >= 0 || d.overfilled()
}

func (d *decoder) overfilled() bool {
	return d.fail("the record would fill too much memory for its size; " +
		"give a schema that leaves out fields of its wide, sparse messages")
}
