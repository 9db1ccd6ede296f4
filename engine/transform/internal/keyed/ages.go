package keyed

import (
	"cmp"
	"math"
	"slices"
)

// ages estimates how much of a space has passed a given time, without reading
// it. The buckets are sorted by time.
type ages []bucket

// A bucket is some bytes of entries, of which none is newer than Newest.
type bucket struct {
	Newest int64 `json:"newest"`
	Bytes  int64 `json:"bytes"`
}

const (
	maxCohorts = 32
	// minSweep is the least that is worth the syncs of a sweep.
	minSweep = 64 << 10
)

// An ageCounter sorts new entries into buckets, four to each doubling of their
// distance from the horizon.
type ageCounter [64 * 4]bucket

func (c *ageCounter) add(time, horizon int64, bytes int) {
	const one = 1023 << 2 // the exponent and first two digits of 1.0
	at := &c[math.Float64bits(float64(max(1, time-horizon)))>>50-one]
	if at.Bytes == 0 || time > at.Newest {
		at.Newest = time
	}
	at.Bytes += int64(bytes)
}

func (a ages) with(c *ageCounter) ages {
	for _, found := range c {
		if found.Bytes > 0 {
			a = append(a, found)
		}
	}
	slices.SortFunc(a, func(x, y bucket) int { return cmp.Compare(x.Newest, y.Newest) })
	for len(a) > maxCohorts {
		least := 0
		for i := range a[1:] {
			if a[i].Bytes+a[i+1].Bytes < a[least].Bytes+a[least+1].Bytes {
				least = i
			}
		}
		a[least+1].Bytes += a[least].Bytes
		a = slices.Delete(a, least, least+1)
	}
	return a
}

func (a ages) bytes() (sum int64) {
	for _, b := range a {
		sum += b.Bytes
	}
	return sum
}

// sweep reports whether at least half of the bytes are before the time, and
// then leaves those out. So a sweep never copies more than it frees.
func (a ages) sweep(before int64) (ages, bool) {
	var dead, live int64
	kept := 0
	for i, c := range a {
		if c.Newest < before {
			dead, kept = dead+c.Bytes, i+1
		} else {
			live += c.Bytes
		}
	}
	if dead < max(live, minSweep) {
		return a, false
	}
	return a[kept:], true
}
