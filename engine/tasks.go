package engine

import (
	"slices"
	"sync"

	"github.com/weir/weir/source"
)

const (
	// bytesPerWorker is the least payload that earns a batch another worker,
	// and with it another file.
	bytesPerWorker = 16 << 20
	// assumedOffsetBytes stands in for the payload of an offset until measured.
	assumedOffsetBytes = 320
)

// A task is a share of one input's ranges, read in one call.
type task struct {
	input  string
	ranges []source.Range
}

// A taskQueue cuts a batch into tasks as workers ask for them, with no regard
// for where partitions begin and end. Tasks shrink as the batch runs out, so
// that few are needed and the workers still finish together.
type taskQueue struct {
	workers  int
	smallest int64
	// largest holds the inputs' own limits on a task.
	largest map[string]int64

	mu        sync.Mutex
	ranges    []inputRange
	remaining int64
}

func newTaskQueue(s step, inputs []Input, maxWorkers int, offsetBytes int64) *taskQueue {
	perWorker := max(1, bytesPerWorker/max(1, offsetBytes))
	q := &taskQueue{
		ranges: slices.Clone(s.ranges), remaining: s.size(),
		smallest: max(1, perWorker/4), largest: map[string]int64{},
	}
	sizes := map[string]int64{}
	for _, r := range s.ranges {
		sizes[r.input] += r.Size()
	}
	workers := max(1, q.remaining/perWorker)
	for _, in := range inputs {
		largest := int64(unlimited)
		if in.MinPartitions > 0 {
			largest = max(1, sizes[in.ID]/int64(in.MinPartitions))
		}
		if in.MaxRecordsPerPartition > 0 {
			largest = min(largest, in.MaxRecordsPerPartition)
		}
		q.largest[in.ID] = largest
		workers = max(workers, (sizes[in.ID]-1)/largest+1)
	}
	q.workers = int(min(workers, int64(maxWorkers)))
	return q
}

func (q *taskQueue) next() (task, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.ranges) == 0 {
		return task{}, false
	}
	t := task{input: q.ranges[0].input}
	room := q.remaining
	if q.workers > 1 {
		room = max(q.smallest, q.remaining/int64(q.workers)*3/4)
	}
	room = min(room, q.largest[t.input])
	for room > 0 && len(q.ranges) > 0 && q.ranges[0].input == t.input {
		head := &q.ranges[0]
		piece := head.Range
		piece.Until = piece.From + min(room, piece.Size())
		t.ranges = append(t.ranges, piece)
		room -= piece.Size()
		q.remaining -= piece.Size()
		if head.From = piece.Until; head.Size() == 0 {
			q.ranges = q.ranges[1:]
		}
	}
	return t, true
}
