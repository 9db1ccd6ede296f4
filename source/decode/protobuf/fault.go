package protobuf

import (
	"fmt"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weir/weir/source/decode/internal/fault"
)

func (d *decoder) fail(reason string) bool {
	d.fault = fault.New(reason)
	return false
}

// inField adds the member in which the fault lies. For a repeated one, that is
// the element being read.
func (d *decoder) inField(m *node) bool {
	if m.repeated && m.elements > 0 {
		d.fault.Inside("[" + strconv.Itoa(m.elements-1) + "]")
	}
	if m.name != "" {
		d.fault.Inside("." + m.name)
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
	return d.fail("not a valid STRING: " + fault.Excerpt(b) + " is not UTF-8")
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
