package admin

import "math/bits"

const pageOffsets = 1 << 12

// An offsetSet holds offsets of one partition, in a bit each. The zero value is empty.
type offsetSet struct {
	pages map[int64]*[pageOffsets / 64]uint64
	size  int64
}

// add reports whether the offset, which is not negative, is new.
func (s *offsetSet) add(offset int64) bool {
	page := s.pages[offset/pageOffsets]
	if page == nil {
		if s.pages == nil {
			s.pages = map[int64]*[pageOffsets / 64]uint64{}
		}
		page = new([pageOffsets / 64]uint64)
		s.pages[offset/pageOffsets] = page
	}
	word, bit := &page[offset%pageOffsets/64], uint64(1)<<(offset%64)
	if *word&bit != 0 {
		return false
	}
	*word |= bit
	s.size++
	return true
}

// without counts the offsets that another set lacks, and gives the highest of them.
func (s *offsetSet) without(other *offsetSet) (n, highest int64) {
	for number, page := range s.pages {
		theirs := other.pages[number]
		for i, word := range page {
			if theirs != nil {
				word &^= theirs[i]
			}
			if word != 0 {
				n += int64(bits.OnesCount64(word))
				highest = max(highest, number*pageOffsets+int64(i*64+bits.Len64(word)-1))
			}
		}
	}
	return n, highest
}
