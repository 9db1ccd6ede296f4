package records

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// An Abort is where a producer began a transaction that it later aborted.
type Abort = kmsg.FetchResponseTopicPartitionAbortedTransaction

// An abortFilter follows the aborted transactions through one response.
//
// Each entry opens one transaction and one marker closes it, so a producer's
// committed records between two of its aborts get through.
type abortFilter struct {
	ahead []Abort
	open  map[int64]bool
}

func (f *abortFilter) reset(aborts []Abort) {
	slices.SortFunc(aborts, func(a, b Abort) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	f.ahead = aborts
	clear(f.open)
}

// aborted reports whether b, the response's next batch, lies in an aborted
// transaction. A marker lies in the one that it ends.
func (f *abortFilter) aborted(b batch) bool {
	for len(f.ahead) > 0 && f.ahead[0].FirstOffset < b.end() {
		if f.open == nil {
			f.open = map[int64]bool{}
		}
		f.open[f.ahead[0].ProducerID] = true
		f.ahead = f.ahead[1:]
	}
	return b.attributes()&transactionalBit != 0 && f.open[b.int64(atProducer)]
}

// mark takes the key of a control record: a version, then a type, of which
// 0 is an abort.
func (f *abortFilter) mark(b batch, key []byte) {
	if len(key) >= 4 && key[2] == 0 && key[3] == 0 {
		delete(f.open, b.int64(atProducer))
	}
}
