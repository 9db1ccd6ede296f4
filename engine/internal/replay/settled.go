package replay

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/weir/weir/sink"
)

// settled lists the entries that one sink no longer lacks, as runs in each partition.
// Only an open letter ends a run, so the list does not grow with the settled ones.
type settled map[sink.Key][]run

// A run is the entries from one place to another, both included.
type run struct{ first, last place }

func (p place) compare(q place) int {
	return cmp.Or(cmp.Compare(p.batch, q.batch), cmp.Compare(p.offset, q.offset))
}

func (s settled) has(k sink.Key, p place) bool {
	runs := s[k]
	at, _ := slices.BinarySearchFunc(runs, p, func(r run, p place) int { return r.last.compare(p) })
	return at < len(runs) && runs[at].first.compare(p) <= 0
}

// add takes in the runs of another list. So a letter stays settled while the dead-letter sink does not show it.
func (s settled) add(other settled) {
	for k, more := range other {
		all := slices.Concat(s[k], more)
		slices.SortFunc(all, func(a, b run) int { return a.first.compare(b.first) })
		merged := all[:0]
		for _, r := range all {
			switch n := len(merged) - 1; {
			case n < 0 || merged[n].last.compare(r.first) < 0:
				merged = append(merged, r)
			case merged[n].last.compare(r.last) < 0:
				merged[n].last = r.last
			}
		}
		s[k] = merged
	}
}

// settledVersion is the first byte of the stored form. The rest is gzipped: for each
// partition its source, topic, index and count of runs, and each place's distance from the one before.
const settledVersion = 1

func (s settled) encode() []byte {
	var plain []byte
	for _, k := range slices.SortedFunc(maps.Keys(s), sink.Key.Compare) {
		for _, name := range []string{k.Source, k.Partition.Topic} {
			plain = append(binary.AppendVarint(plain, int64(len(name))), name...)
		}
		plain = binary.AppendVarint(binary.AppendVarint(plain, int64(k.Partition.Index)), int64(len(s[k])))
		var before place
		for _, r := range s[k] {
			for _, p := range []place{r.first, r.last} {
				plain = binary.AppendVarint(binary.AppendVarint(plain, p.batch-before.batch), p.offset-before.offset)
				before = p
			}
		}
	}
	stored := bytes.NewBuffer([]byte{settledVersion})
	zipper := gzip.NewWriter(stored)
	_, _ = zipper.Write(plain) // a buffer takes anything
	_ = zipper.Close()
	return stored.Bytes()
}

// settledIn reads the list in the receipt of a sink's replays, which may be nil.
func settledIn(r *sink.Receipt) (settled, error) {
	switch {
	case r == nil, r.Replayed != nil && r.Replayed.Number == 0 && r.Rows == 0: // a reset's barrier may come first
		return settled{}, nil
	case r.Replayed == nil || len(r.Replayed.Settled) == 0:
		return nil, fmt.Errorf("the receipt of %s does not say which dead letters have been replayed; a sink must store all of it", r.Job)
	case r.Replayed.Settled[0] > settledVersion:
		return nil, fmt.Errorf("the list of replayed dead letters has format version %d, and this release reads up to %d; upgrade Weir",
			r.Replayed.Settled[0], settledVersion)
	}
	s, err := decodeSettled(r.Replayed.Settled[1:])
	if err != nil {
		return nil, fmt.Errorf("the list of replayed dead letters in the receipt of %s is damaged: %w; restore the sink from a copy", r.Job, err)
	}
	return s, nil
}

func decodeSettled(zipped []byte) (settled, error) {
	plain, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		return nil, err
	}
	s, from := settled{}, bufio.NewReader(plain)
	number := func() (n int64) {
		if err == nil {
			n, err = binary.ReadVarint(from)
		}
		return n
	}
	text := func() string {
		var read bytes.Buffer
		if n := number(); err == nil {
			_, err = io.CopyN(&read, from, n)
		}
		return read.String()
	}
	for err == nil {
		if _, end := from.Peek(1); errors.Is(end, io.EOF) {
			return s, nil
		} else if end != nil {
			return nil, end
		}
		k := sink.Key{Source: text()}
		k.Partition.Topic, k.Partition.Index = text(), int32(number())
		var at place
		next := func() place {
			at = place{at.batch + number(), at.offset + number()}
			return at
		}
		for n := number(); n > 0 && err == nil; n-- {
			s[k] = append(s[k], run{next(), next()})
		}
	}
	return nil, err
}
