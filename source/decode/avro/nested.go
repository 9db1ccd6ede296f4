package avro

import (
	"strconv"

	"github.com/weir/weir/source/decode/internal/fault"
)

func readStruct(d *decoder, n *node, b []byte, i int) int {
	for _, c := range n.children {
		if i = c.read(d, c, b, i); i == failed {
			return d.inside("." + c.label)
		}
	}
	for _, c := range n.nulls {
		c.AppendNull()
	}
	n.column.EndStruct()
	return i
}

func readUnion(d *decoder, n *node, b []byte, i int) int {
	// Nearly every index is one byte, and even.
	if i < len(b) && b[i]&0x81 == 0 && int(b[i]>>1) < len(n.children) {
		c := n.children[b[i]>>1]
		return c.read(d, c, b, i+1)
	}
	branch, i := d.index("union branch", len(n.children), b, i)
	if i == failed {
		return failed
	}
	c := n.children[branch]
	return c.read(d, c, b, i)
}

func readNull(_ *decoder, n *node, _ []byte, i int) int {
	n.column.AppendNull()
	return i
}

func refuse(d *decoder, n *node, _ []byte, _ int) int {
	return d.failf("the value does not fit the job's schema: %s", n.reason)
}

func readDefault(d *decoder, n *node, _ []byte, i int) int {
	items := d.items
	d.items = maxDefaultSteps
	if c := n.children[0]; c.read(d, c, n.encoded, 0) == failed {
		return failed
	}
	d.items = items
	return i
}

func readArray(d *decoder, n *node, b []byte, i int) int {
	item := n.children[0]
	for index := 0; ; {
		var count int
		if count, i = d.block(item.weight, b, i); count == 0 {
			break
		}
		for end := index + count; index < end; index++ {
			if i = item.read(d, item, b, i); i == failed {
				return d.inside("[" + strconv.Itoa(index) + "]")
			}
		}
	}
	n.column.EndList()
	return i
}

func readMap(d *decoder, n *node, b []byte, i int) int {
	item, keys := n.children[0], n.children[1].column
	for {
		var count int
		if count, i = d.block(item.weight, b, i); count == 0 {
			break
		}
		for range count {
			var key []byte
			if key, i = d.text(b, i); i == failed {
				return failed
			}
			keys.AppendBytes(key)
			if i = item.read(d, item, b, i); i == failed {
				return d.inside("[" + fault.Excerpt(key) + "]")
			}
		}
	}
	n.column.EndMap()
	return i
}
