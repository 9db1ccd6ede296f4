package upsert

import (
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/weir/weir/sink"
)

// Blame holds the records of a batch whose changes prove bad only once they meet
// the stored rows. The next attempt at that batch refuses them. The zero value is ready.
type Blame struct {
	batch      string
	replay     *sink.Replay
	partitions map[sink.Key]*blamed
}

// blamed has the offsets of one partition, and the same by reason.
type blamed struct {
	offsets *roaring64.Bitmap
	reasons map[string]*roaring64.Bitmap
}

// maxReasons bounds the reasons of a partition, which may each quote a value.
const maxReasons = 1000

func (b *Blame) begin(batch sink.Batch) {
	if id := fmt.Sprint(batch.Job, batch.BatchID, batch.Moves); id != b.batch || batch.Replay != b.replay {
		*b = Blame{batch: id, replay: batch.Replay}
	}
}

func (b *Blame) of(partition sink.Key) *blamed {
	if b.partitions == nil {
		b.partitions = map[sink.Key]*blamed{}
	}
	if b.partitions[partition] == nil {
		b.partitions[partition] = &blamed{roaring64.New(), map[string]*roaring64.Bitmap{}}
	}
	return b.partitions[partition]
}

// take adds the other's records, and counts them.
func (b *Blame) take(other *Blame) (records int64) {
	for partition, theirs := range other.partitions {
		ours := b.of(partition)
		ours.offsets.Or(theirs.offsets)
		for reason, offsets := range theirs.reasons {
			ours.because(reason).Or(offsets)
		}
		records += int64(theirs.offsets.GetCardinality())
	}
	return records
}

func (p *blamed) because(reason string) *roaring64.Bitmap {
	if p.reasons[reason] == nil && len(p.reasons) >= maxReasons {
		reason = "the table cannot take the row that the change would make of the stored one"
	}
	if p.reasons[reason] == nil {
		p.reasons[reason] = roaring64.New()
	}
	return p.reasons[reason]
}

func (p *blamed) add(offset uint64, reason string) {
	p.offsets.Add(offset)
	p.because(reason).Add(offset)
}

func (p *blamed) has(offset uint64) bool { return p != nil && p.offsets.Contains(offset) }

// reason is empty for a record that is not blamed, and else the same on every call.
func (p *blamed) reason(offset uint64) (first string) {
	if !p.has(offset) {
		return ""
	}
	for reason, offsets := range p.reasons {
		if (first == "" || reason < first) && offsets.Contains(offset) {
			first = reason
		}
	}
	return first
}
