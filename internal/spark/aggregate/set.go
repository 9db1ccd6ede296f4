package aggregate

import (
	"bytes"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/zeebo/xxh3"
)

// sets holds a set of encoded values for each group, in one hash table.
type sets struct {
	// limit applies to a set that is stored or gives a result, and not to one that is removed before.
	limit  limit
	groups []set
	// members are numbered from 1, and their bytes follow each other in content.
	members []member
	content []byte
	// slots hold half of a member's hash above its number.
	slots []uint64
	// runs has, for a few groups, a large set as it was stored. Merging a batch's
	// members with it in order takes a fraction of the time that hashing it would.
	runs     map[int32][]byte
	runBytes int

	nulls          nullFilter
	scratch        []byte
	sorted, merged [][]byte
}

// A set lists its members from the newest back.
type set struct {
	last, count int32
	// dropped says that the set was stored as too large.
	dropped bool
}

type member struct {
	// group is -1 once the member has been removed.
	group, previous int32
	end             int
}

const (
	firstSlots = 16
	// minRun is the fewest stored members that are kept as a run.
	minRun = 64
)

func (s *sets) resize(n int) {
	s.groups = resized(s.groups, n)
	if n == 0 || s.slots == nil {
		s.members, s.content = append(s.members[:0], member{}), s.content[:0]
		s.slots = resized(s.slots[:0], firstSlots)
		s.runs, s.runBytes = nil, 0
	}
}

func (s *sets) size() int {
	if len(s.groups) == 0 {
		return 0
	}
	return 12*len(s.groups) + 16*len(s.members) + 8*len(s.slots) + len(s.content) + s.runBytes
}

func (s *sets) bytesOf(number int32) []byte {
	return s.content[s.members[number-1].end:s.members[number].end]
}

// update adds the rows without a null.
func (s *sets) update(groups []int32, args []arrow.Array, _ []Turn) {
	encode := rowEncoder(args, true)
	for row, g := range s.nulls.apply(groups, args...) {
		if g >= 0 {
			s.scratch = encode(s.scratch[:0], row)
			s.add(g, s.scratch)
		}
	}
}

func (s *sets) add(group int32, value []byte) {
	hash, mask := (xxh3.Hash(value)+uint64(group)*0x9e3779b97f4a7c15)>>32, uint64(len(s.slots)-1)
	at := hash & mask
	for ; s.slots[at] != 0; at = (at + 1) & mask {
		number := int32(s.slots[at])
		if s.slots[at]>>32 == hash && s.members[number].group == group && bytes.Equal(s.bytesOf(number), value) {
			return
		}
	}
	g, number := &s.groups[group], int32(len(s.members))
	s.content = append(s.content, value...)
	s.members = append(s.members, member{group, g.last, len(s.content)})
	g.last, g.count = number, g.count+1
	s.slots[at] = hash<<32 | uint64(number)
	if 2*len(s.members) > len(s.slots) {
		s.rehash()
	}
}

// rehash doubles the slots, in spare room where there is enough.
func (s *sets) rehash() {
	n := len(s.slots)
	s.slots = append(resized(s.slots, 2*n), s.slots...)
	slots, old := s.slots[:2*n], s.slots[2*n:]
	clear(slots[:n])
	mask := uint64(2*n - 1)
	for _, slot := range old {
		if slot != 0 {
			at := slot >> 32 & mask
			for slots[at] != 0 {
				at = (at + 1) & mask
			}
			slots[at] = slot
		}
	}
	s.slots = slots
}

// list gives a group's members in rising order, until the next call.
func (s *sets) list(group int32) [][]byte {
	s.sorted = resized(s.sorted, int(s.groups[group].count))
	number := s.groups[group].last
	for i := range slices.Backward(s.sorted) {
		s.sorted[i], number = s.bytesOf(number), s.members[number].previous
	}
	slices.SortFunc(s.sorted, bytes.Compare)
	run, added := reader{data: s.runs[group]}, s.sorted
	if len(run.data) == 0 {
		return added
	}
	s.merged = s.merged[:0]
	for len(run.data) > 0 {
		value := run.sized()
		for ; len(added) > 0 && bytes.Compare(added[0], value) <= 0; added = added[1:] {
			if !bytes.Equal(added[0], value) {
				s.merged = append(s.merged, added[0])
			}
		}
		s.merged = append(s.merged, value)
	}
	s.merged = append(s.merged, added...)
	return s.merged
}

func (s *sets) remove(group int32) {
	for number := s.groups[group].last; number != 0; number = s.members[number].previous {
		s.members[number].group = -1
	}
	s.groups[group] = set{}
	delete(s.runs, group)
}

// listWithinLimit is list, unless the set is too large.
func (s *sets) listWithinLimit(group int32) (members [][]byte, ok bool) {
	members = s.list(group)
	size := 0
	for _, value := range members {
		size += len(value)
	}
	return members, !s.groups[group].dropped && !s.limit.passed(len(members), size)
}

// store writes 1 for a set that is too large. Otherwise it writes 0, the number
// of members, and each after its length, in rising order.
func (s *sets) store(to []byte, group int32) []byte {
	members, ok := s.listWithinLimit(group)
	if !ok {
		return append(to, 1)
	}
	to = appendCount(append(to, 0), len(members))
	for _, value := range members {
		to = appendSized(to, value)
	}
	return to
}

func (s *sets) merge(group int32, r *reader) {
	if r.upTo(1) == 1 {
		s.groups[group].dropped = true
		return
	}
	n := r.length()
	run, asRun := r.data, n >= minRun && s.runs[group] == nil
	var last []byte
	for range n {
		value := r.sized()
		if bytes.Compare(last, value) >= 0 {
			r.fail()
			return
		}
		if !asRun {
			s.add(group, value)
		}
		last = value
	}
	if asRun {
		if s.runs == nil {
			s.runs = map[int32][]byte{}
		}
		s.runs[group] = bytes.Clone(run[:len(run)-len(r.data)])
		s.runBytes += len(s.runs[group])
	}
}
