package keyed

import (
	"cmp"
	"math/bits"
	"slices"
)

// stretches cover the windows that have been closed with rows in them, and may cover
// more. They are in order, and each has its end but not its start. A window that
// ends in one takes no rows, even once the watermark has gone back before it.
//
// One bound would not do: were the window of a stray time forgotten, all the time
// up to it would be lost.
type stretches [][2]int64

const maxStretches = 16

func (s stretches) has(end int64) bool {
	return slices.ContainsFunc(s, func(one [2]int64) bool { return one[0] < end && end <= one[1] })
}

// after gives those that end after a time.
func (s stretches) after(time int64) stretches {
	for len(s) > 0 && s[0][1] <= time {
		s = s[1:]
	}
	return s
}

// with returns stretches that also cover some more. If those are too many, it closes the smallest gaps.
func (s stretches) with(more stretches) (all stretches) {
	sorted := slices.Concat(s, more)
	slices.SortFunc(sorted, func(a, b [2]int64) int { return cmp.Compare(a[0], b[0]) })
	for _, one := range sorted {
		if last := len(all) - 1; last >= 0 && one[0] <= all[last][1] {
			all[last][1] = max(all[last][1], one[1])
		} else {
			all = append(all, one)
		}
	}
	gap := func(i int) int64 { return all[i+1][0] - all[i][1] }
	for len(all) > maxStretches {
		least := 0
		for i := range len(all) - 1 {
			if gap(i) < gap(least) {
				least = i
			}
		}
		all[least][1] = all[least+1][1]
		all = slices.Delete(all, least+1, least+2)
	}
	return all
}

// A closings gathers the windows that a batch closes, whatever their order. It has a
// stretch for each doubling of their distance from some time, which is empty if there is none.
type closings [65][2]int64

func (c *closings) add(window period, from int64) {
	c.cover(bits.Len64(uint64(max(window.end-from, from-window.end))), [2]int64{window.start, window.end})
}

func (c *closings) cover(at int, one [2]int64) {
	if c[at][0] != c[at][1] {
		one = [2]int64{min(one[0], c[at][0]), max(one[1], c[at][1])}
	}
	c[at] = one
}

func (c *closings) merge(other *closings) {
	for at, one := range other {
		if one[0] != one[1] {
			c.cover(at, one)
		}
	}
}

func (c *closings) stretches() stretches {
	return slices.DeleteFunc(slices.Clone(c[:]), func(one [2]int64) bool { return one[0] == one[1] })
}
