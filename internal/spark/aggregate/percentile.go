package aggregate

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/rows/column"
	"github.com/weir/weir/internal/spark/expr/decimal"
)

// percentiles keeps a histogram for each group. As in Spark, values count as DOUBLEs.
//
// A bucket holds the values whose floatKeys differ only in their lowest bits. A
// group ignores as few bits as keep it within its limit of buckets: none while it
// has few distinct values. So the histogram depends on the values alone, unlike
// Spark's summary, a t-digest or a KLL sketch, which depend on their order. And
// unlike a DDSketch it answers with a value that occurred, also for timestamps.
//
// Scattered values can take so many buckets that close ones, such as times or ids, all
// share one. So a group that ignores bits also keeps a sample, which finds a rank within
// a bucket: the values whose hashes end in as few zeros as keep them within the limit.
type percentiles struct {
	percentages []float64
	// accuracy is Spark's, and limit the most buckets of a group.
	accuracy, limit int
	// samples has a bucket for each value, and is empty while the buckets are exact.
	buckets, samples lists[bucket]
	groups           []histogram
	// pending has the keys that are in no bucket yet.
	pending lists[uint64]

	added, merged []bucket
	// addedSample and mergedSample are the same for the samples.
	addedSample, mergedSample []bucket

	nulls  nullFilter
	values []float64
	calc   decimal.Calc
}

// A bucket counts values, of which low and high are the outermost keys.
type bucket struct {
	low, high uint64
	rows      int64
}

func (b *bucket) absorb(other bucket) {
	*b = bucket{min(b.low, other.low), max(b.high, other.high), b.rows + other.rows}
}

type histogram struct {
	rows int64
	// shift is the number of ignored bits, and zeros that of those which the sample asks for.
	shift, zeros uint8
}

// The bounds of a histogram's limit.
const minBuckets, maxBuckets = 4096, 1 << 20

func (p *percentiles) resize(n int) {
	p.buckets.resize(n)
	p.samples.resize(n)
	p.pending.resize(n)
	p.groups = resized(p.groups, n)
}

func (p *percentiles) size() int {
	return p.buckets.size() + p.samples.size() + p.pending.size() + 16*len(p.groups)
}

func (p *percentiles) update(groups []int32, args []arrow.Array, _ []Turn) {
	p.values = appendFloats(p.values[:0], args[0], &p.calc)
	for row, g := range p.nulls.apply(groups, args[0]) {
		if g >= 0 {
			p.groups[g].rows++
			p.pending.add(g, floatKey(p.values[row]))
			// With as many keys as buckets, a key pays for one step of the merge.
			if len(p.pending.get(g)) >= max(256, len(p.buckets.get(g))) {
				p.settle(g)
			}
		}
	}
}

// settle puts a group's pending keys into its buckets, and gives those.
func (p *percentiles) settle(group int32) []bucket {
	if keys := p.pending.get(group); len(keys) > 0 {
		slices.Sort(keys)
		p.added = p.added[:0]
		for _, key := range keys {
			p.added = append(p.added, bucket{key, key, 1})
		}
		p.pending.setLen(group, 0)
		p.add(group, histogram{}, p.added, p.added)
	}
	return p.buckets.get(group)
}

// add merges another histogram's buckets and sample, which are in order, into a
// group's, and keeps those within the limit. Exact buckets are their own sample.
func (p *percentiles) add(group int32, other histogram, added, addedSample []bucket) {
	h, old, sample := &p.groups[group], p.buckets.get(group), p.samples.get(group)
	if h.shift == 0 {
		sample = old
	}
	h.shift, h.zeros = max(h.shift, other.shift), max(h.zeros, other.zeros)
	p.merged = interleave(p.merged[:0], old, added)
	merged := combine(p.merged, h.shift)
	for len(merged) > p.limit {
		h.shift++
		merged = combine(merged, h.shift)
	}
	if h.shift > 0 {
		p.mergedSample = interleave(p.mergedSample[:0], sample, addedSample)
		sample = thin(combine(p.mergedSample, 0), h.zeros)
		for len(sample) > p.limit {
			h.zeros++
			sample = thin(sample, h.zeros)
		}
		copy(p.samples.setLen(group, len(sample)), sample)
	}
	copy(p.buckets.setLen(group, len(merged)), merged)
}

// thin keeps the values whose hashes end in some zeros.
func thin(sample []bucket, zeros uint8) []bucket {
	return slices.DeleteFunc(sample, func(b bucket) bool {
		var key [8]byte
		binary.BigEndian.PutUint64(key[:], b.low)
		return xxh3.Hash(key[:])&(1<<zeros-1) != 0
	})
}

// interleave appends two lists of buckets in order.
func interleave(merged, old, added []bucket) []bucket {
	for len(old) > 0 && len(added) > 0 {
		if added[0].low < old[0].low {
			merged, added = append(merged, added[0]), added[1:]
		} else {
			merged, old = append(merged, old[0]), old[1:]
		}
	}
	return append(append(merged, old...), added...)
}

// combine makes one bucket of the neighbours that differ only in ignored bits.
func combine(buckets []bucket, shift uint8) []bucket {
	kept := buckets[:0]
	for _, b := range buckets {
		if last := len(kept) - 1; last >= 0 && kept[last].low>>shift == b.low>>shift {
			kept[last].absorb(b)
		} else {
			kept = append(kept, b)
		}
	}
	return kept
}

// store writes the shift and the buckets. Unless the shift is 0, the sample's zeros
// and its values follow.
func (p *percentiles) store(to []byte, group int32) []byte {
	buckets := p.settle(group)
	h := p.groups[group]
	to = appendBuckets(append(to, h.shift), buckets, h.shift)
	if h.shift == 0 {
		return to
	}
	return appendBuckets(append(to, h.zeros), p.samples.get(group), 0)
}

// appendBuckets writes their number. Each then has its rows, its distance from the one
// before and, unless the shift is 0, its width.
func appendBuckets(to []byte, buckets []bucket, shift uint8) []byte {
	to = appendCount(to, len(buckets))
	var before uint64
	for _, b := range buckets {
		to = binary.AppendUvarint(appendCount(to, b.rows), b.low-before)
		if shift > 0 {
			to = binary.AppendUvarint(to, b.high-b.low)
		}
		before = b.high
	}
	return to
}

func (p *percentiles) merge(group int32, r *reader) {
	other := histogram{shift: uint8(r.upTo(63))}
	p.added = readBuckets(p.added[:0], r, other.shift, &p.groups[group].rows)
	sample := p.added
	if other.shift > 0 {
		other.zeros = uint8(r.upTo(63))
		p.addedSample = readBuckets(p.addedSample[:0], r, 0, &other.rows)
		sample = p.addedSample
	}
	if !r.failed {
		p.add(group, other, p.added, sample)
	}
}

// readBuckets undoes appendBuckets, and adds their rows to a count.
func readBuckets(to []bucket, r *reader, shift uint8, rows *int64) []bucket {
	var b bucket
	for range r.length() {
		b.rows = r.addCount(rows)
		b.low = b.high + r.upTo(math.MaxUint64-b.high)
		b.high = b.low
		if shift > 0 {
			b.high += r.upTo(^b.low & (1<<shift - 1))
		}
		if b.rows == 0 {
			r.fail()
			break
		}
		to = append(to, b)
	}
	return to
}

func (p *percentiles) result(b *column.Builder, group int32) error {
	buckets, rows := p.settle(group), p.groups[group].rows
	if rows == 0 || len(p.percentages) == 0 {
		b.AppendNull()
		return nil
	}
	if b.Field().Type.ID() != arrow.LIST {
		return p.appendValue(b, keyAt(buckets, p.samples.get(group), p.rank(p.percentages[0], rows)))
	}
	for _, percentage := range p.percentages {
		if err := p.appendValue(b.Children()[0], keyAt(buckets, p.samples.get(group), p.rank(percentage, rows))); err != nil {
			return err
		}
	}
	b.EndList()
	return nil
}

// rank counts from 1. Like Spark it takes a percentage within the error of either end for that end.
func (p *percentiles) rank(percentage float64, rows int64) int64 {
	switch allowed := 1 / float64(p.accuracy); {
	case percentage <= allowed:
		return 1
	case percentage >= 1-allowed:
		return rows
	}
	return int64(math.Ceil(percentage * float64(rows)))
}

// leastSampled is how many of a bucket's values a sample must have to say more than its ends.
const leastSampled = 4

// keyAt gives a sampled value of the bucket that holds a rank, or else its nearer end.
func keyAt(buckets, sample []bucket, rank int64) uint64 {
	for len(buckets) > 1 && rank > buckets[0].rows {
		rank, buckets = rank-buckets[0].rows, buckets[1:]
	}
	b := buckets[0]
	from := sort.Search(len(sample), func(i int) bool { return sample[i].low >= b.low })
	to := sort.Search(len(sample), func(i int) bool { return sample[i].low > b.high })
	switch {
	case to-from >= leastSampled && rank > 1 && rank < b.rows:
		return sampledAt(sample[from:to], rank, b.rows)
	case rank-1 <= b.rows-rank:
		return b.low
	}
	return b.high
}

// sampledAt takes a rank among some rows. It shares out evenly those that the sample lacks.
func sampledAt(sample []bucket, rank, rows int64) uint64 {
	for _, b := range sample {
		rows -= b.rows
	}
	share, left := float64(rows)/float64(len(sample)), float64(rank)
	for len(sample) > 1 && left > float64(sample[0].rows)+share {
		left, sample = left-float64(sample[0].rows)-share, sample[1:]
	}
	return sample[0].low
}

// appendValue undoes appendFloats. A value that was rounded up past its type's range becomes the largest.
func (p *percentiles) appendValue(b *column.Builder, key uint64) error {
	t, v := b.Field().Type, keyFloat(key)
	d, isDecimal := t.(*arrow.Decimal128Type)
	switch {
	case arrow.IsFloating(t.ID()):
		return appendNumber(b, key)
	case isDecimal:
		n := p.calc.FromFloat(math.Abs(v), d.Scale)
		if !fitsDigits(n, d.Precision) {
			n = decimal128.GetMaxValue(d.Precision)
		}
		if v < 0 {
			n = n.Negate()
		}
		b.AppendDecimal(n)
		return nil
	case v >= math.MaxInt64:
		return appendNumber(b, intKey(math.MaxInt64))
	default:
		return appendNumber(b, intKey(int64(v)))
	}
}

// appendFloats adds the values of an array of numbers, dates or times. Others add nothing.
func appendFloats(to []float64, a arrow.Array, calc *decimal.Calc) []float64 {
	switch a := a.(type) {
	case *array.Int8:
		return appendWidened(to, a.Int8Values())
	case *array.Int16:
		return appendWidened(to, a.Int16Values())
	case *array.Int32:
		return appendWidened(to, a.Int32Values())
	case *array.Int64:
		return appendWidened(to, a.Int64Values())
	case *array.Date32:
		return appendWidened(to, a.Date32Values())
	case *array.Timestamp:
		return appendWidened(to, a.TimestampValues())
	case *array.Float32:
		return appendWidened(to, a.Float32Values())
	case *array.Float64:
		return append(to, a.Float64Values()...)
	case *array.Decimal128:
		scale := a.DataType().(*arrow.Decimal128Type).Scale
		for _, v := range a.Values() {
			to = append(to, calc.Float(v, scale, 64))
		}
	}
	return to
}

func appendWidened[T integer | float32](to []float64, values []T) []float64 {
	for _, v := range values {
		to = append(to, float64(v))
	}
	return to
}
