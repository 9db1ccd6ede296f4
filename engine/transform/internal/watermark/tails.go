package watermark

import (
	"cmp"
	"slices"

	"github.com/weir/weir/engine/flow"
)

// Tails holds, for each partition, the last records that one worker has given a
// step in a batch. A record counts once, however many rows it made.
type Tails map[int][]record

// A record has the newest time among its rows.
type record struct{ offset, time int64 }

// Observe takes rows with their times. It reads only the last few.
func (t Tails) Observe(partition int, rows flow.Rows, times []int64) {
	tail := t[partition]
	first := len(tail)
	for row, time := range slices.Backward(times) {
		if time <= Null {
			continue
		}
		r := record{rows.Records[rows.Index[row]].Offset, Clamp(time)}
		if last := len(tail) - 1; last >= first && tail[last].offset == r.offset {
			tail[last].time = max(tail[last].time, r.time)
			continue
		}
		if len(tail)-first == sample {
			break
		}
		tail = append(tail, r)
	}
	if len(tail) == first {
		return
	}
	slices.Reverse(tail[first:])
	if len(tail) > 4*sample {
		tail = lastRecords(tail)
	}
	t[partition] = tail
}

// lastRecords keeps a sample of the highest offsets, each once and in order.
func lastRecords(all []record) []record {
	slices.SortFunc(all, func(a, b record) int {
		return cmp.Or(cmp.Compare(a.offset, b.offset), cmp.Compare(b.time, a.time))
	})
	all = slices.CompactFunc(all, func(a, b record) bool { return a.offset == b.offset })
	return slices.Delete(all, 0, max(0, len(all)-sample))
}

// merge gives the times of each partition's last records among all the workers'.
func merge(workers []Tails) map[int][]int64 {
	all := Tails{}
	for _, tails := range workers {
		for partition, tail := range tails {
			all[partition] = append(all[partition], tail...)
		}
	}
	times := map[int][]int64{}
	for partition, tail := range all {
		for _, r := range lastRecords(tail) {
			times[partition] = append(times[partition], r.time)
		}
	}
	return times
}
