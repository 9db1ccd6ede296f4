package upsert

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"github.com/weir/weir/internal/rows/spill"
)

// An origin is the record that a change came from. Its partition is a place among
// the batch's, by [sink.Key.Compare].
type origin struct {
	partition uint32
	offset    uint64
}

func (o origin) append(to []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(to, o.partition), o.offset)
}

func cutOrigin(data []byte) (origin, []byte) {
	return origin{binary.BigEndian.Uint32(data), binary.BigEndian.Uint64(data[4:])}, data[12:]
}

// A change is one of a key's. Its bytes are lent.
type change struct {
	origin
	flags         byte
	sequence, row []byte
	kept          columnSet
}

func parseChange(o origin, value []byte) (c change) {
	c.origin, c.flags = o, value[0]
	c.sequence, value = cutBytes(value[1+8:])
	c.kept, c.row = cutBytes(value)
	return c
}

// An arrival is a change's turn, and where a group holds its value.
type arrival struct {
	time uint64
	origin
	count    uint64
	from, to int
}

// A group puts the changes of one key in the order in which they arrived: by
// offset within a partition, and between partitions by time. A change's time is
// lowered to that of any later one in its partition, so that the two orders agree.
type group struct {
	// places has the place of each partition's number, and blamed its records that are left out.
	places []uint32
	blamed []*blamed
	// older has the changes of a replay that are left out too.
	older  map[keyedOrigin]bool
	memory int

	key []byte
	// spread says that the key is in several partitions.
	spread   bool
	arrivals []arrival
	values   []byte
	// overflow has all the changes of a key that has too many for memory.
	overflow *spill.Sorter
}

// read takes the stream's changes of one key.
func (g *group) read(sorted *spill.Stream) error {
	g.close()
	g.key = append(g.key[:0], sorted.Key[:len(sorted.Key)-placeBytes]...)
	g.arrivals, g.values, g.spread = g.arrivals[:0], g.values[:0], false
	last := arrival{time: math.MaxUint64}
	for taken := false; bytes.HasPrefix(sorted.Key, g.key); sorted.Next() {
		place := sorted.Key[len(g.key):]
		number, offset := binary.BigEndian.Uint32(place), ^binary.BigEndian.Uint64(place[4:])
		if g.blamed[number].has(offset) || len(g.older) > 0 && g.older[keyedOrigin{string(g.key), origin{g.places[number], offset}}] {
			continue
		}
		a := arrival{time: binary.LittleEndian.Uint64(sorted.Value[1:]), origin: origin{g.places[number], offset}, count: ^binary.BigEndian.Uint64(place[12:])}
		if a.partition == last.partition {
			a.time = min(a.time, last.time)
		} else if taken {
			g.spread = true
		}
		last, taken = a, true
		if err := g.add(a, sorted.Value); err != nil {
			return err
		}
	}
	if g.overflow != nil {
		return cmp.Or(sorted.Err, g.spill(), g.overflow.Seal())
	}
	slices.Reverse(g.arrivals)
	if g.spread {
		slices.SortFunc(g.arrivals, func(a, b arrival) int {
			return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.partition, b.partition), cmp.Compare(a.offset, b.offset), cmp.Compare(a.count, b.count))
		})
	}
	return sorted.Err
}

func (g *group) add(a arrival, value []byte) error {
	if len(g.values)+len(g.arrivals)*int(unsafe.Sizeof(a)) > g.memory {
		if err := g.spill(); err != nil {
			return err
		}
	}
	a.from, a.to = len(g.values), len(g.values)+len(value)
	g.arrivals, g.values = append(g.arrivals, a), append(g.values, value...)
	return nil
}

func (g *group) spill() error {
	if g.overflow == nil {
		g.overflow = spill.NewSorter("", 1, g.memory)
	}
	var turn []byte
	for _, a := range g.arrivals {
		turn = binary.BigEndian.AppendUint64(turn[:0], a.time)
		turn = binary.BigEndian.AppendUint64(a.append(turn), a.count)
		if err := g.overflow.Add(turn, g.values[a.from:a.to]); err != nil {
			return err
		}
	}
	g.arrivals, g.values = g.arrivals[:0], g.values[:0]
	return nil
}

// each visits the changes in order. It may be called again.
func (g *group) each(visit func(change)) error {
	if g.overflow == nil {
		for _, a := range g.arrivals {
			visit(parseChange(a.origin, g.values[a.from:a.to]))
		}
		return nil
	}
	sorted := spill.Merge([]*spill.Sorter{g.overflow}, 0, g.memory)
	for ; sorted.Key != nil; sorted.Next() {
		o, _ := cutOrigin(sorted.Key[8:])
		visit(parseChange(o, sorted.Value))
	}
	return sorted.Err
}

func (g *group) close() {
	if g.overflow != nil {
		g.overflow.Close()
		g.overflow = nil
	}
}
