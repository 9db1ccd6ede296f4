package records

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/source"
)

const (
	// A chunk ends at the first batch's end after chunkTarget bytes, or inside
	// a batch at chunkLimit.
	chunkTarget = 256 << 10
	chunkLimit  = 512 << 10
	windowSize  = chunkLimit + streamBlock
	// entryCost stands for a record's or a header's own size, so that a chunk
	// of tiny records is bounded too.
	entryCost = 48
)

// A Piece is the part of a response that belongs to one range.
type Piece struct {
	Partition source.Partition
	// Only records in [From, Until) are delivered.
	From, Until int64
	// Batches starts at the batch that the broker began with.
	Batches []byte
	// Aborts is empty if aborted records are wanted. Split sorts it.
	Aborts []Abort
}

// A Splitter reuses its memory from piece to piece. The zero value is ready.
type Splitter struct {
	// ctx and deliver belong to the current call of Split.
	ctx     context.Context
	deliver func(*source.Chunk) error

	// records, which weigh size bytes, are the next chunk.
	records []source.Record
	headers []source.Header
	size    int
	chunk   source.Chunk

	partition source.Partition
	window    []byte
	body      body
	aborts    abortFilter
	inflaters inflaters
}

// Split delivers the piece's visible records in order. It returns deliver's
// error unchanged.
func (s *Splitter) Split(ctx context.Context, p Piece, deliver func(*source.Chunk) error) error {
	s.ctx, s.deliver, s.partition = ctx, deliver, p.Partition
	s.records, s.headers, s.size, s.window = s.records[:0], s.headers[:0], 0, s.window[:0]
	s.aborts.reset(p.Aborts)
	for from, data := p.From, p.Batches; from < p.Until; {
		b, err := cut(data)
		if b != nil {
			err = s.splitBatch(b, from, p.Until)
		}
		if stop, ok := errors.AsType[stopped](err); ok {
			return stop.error
		} else if err != nil {
			return fmt.Errorf("%s: offset %d: %w", p.Partition, from, err)
		} else if b == nil {
			break
		}
		from, data = max(from, b.end()), data[len(b):]
	}
	if stop, ok := errors.AsType[stopped](s.flush()); ok {
		return stop.error
	}
	return nil
}

// stopped carries an error that is not about the data out to Split.
type stopped struct{ error }

func (s *Splitter) splitBatch(b batch, from, until int64) error {
	if err := b.checkCRC(); err != nil {
		return err
	}
	count := int(b.int32(atCount))
	aborted, control := s.aborts.aborted(b), b.attributes()&controlBit != 0
	switch {
	case count < 0:
		return corrupt("its count of records is negative")
	case count == 0:
		return nil
	case control && aborted:
		return s.readMarker(b)
	case control || aborted || b.end() <= from || b.base() >= until:
		return nil
	}
	if err := s.open(b); err != nil {
		return err
	}
	if err := s.gather(b, count, from, until); err != nil {
		return err
	}
	if s.size >= chunkTarget {
		err := s.flush()
		s.window = s.window[:0]
		return err
	}
	return nil
}

func (s *Splitter) readMarker(b batch) error {
	if err := s.open(b); err != nil {
		return err
	}
	record, err := s.next()
	if err != nil {
		return err
	}
	var marker source.Record
	if err := s.parse(record, &marker); err != nil {
		return err
	}
	s.aborts.mark(b, marker.Key)
	return nil
}

// gather adds the open batch's records in [from, until) to the chunk.
func (s *Splitter) gather(b batch, count int, from, until int64) error {
	base, span, baseTime := b.base(), b.end()-b.base(), b.int64(atBaseTimestamp)
	logAppend := b.attributes()&logAppendTimeBit != 0
	previous := int64(-1)
	for range count {
		record, err := s.next()
		if err != nil {
			return err
		}
		n := len(s.records)
		if n == cap(s.records) {
			s.records = append(s.records, source.Record{})[:n]
		}
		r, headers := &s.records[:n+1][n], len(s.headers)
		if err := s.parse(record, r); err != nil {
			return err
		}
		if r.Offset <= previous || r.Offset >= span {
			return corrupt("its records' offsets are out of order")
		}
		previous = r.Offset
		if r.Offset += base; r.Offset < from {
			s.headers = s.headers[:headers]
			continue
		} else if r.Offset >= until {
			return nil
		}
		if r.Timestamp, r.TimestampType = baseTime+r.Timestamp, 0; logAppend {
			r.Timestamp, r.TimestampType = b.int64(atMaxTimestamp), 1
		}
		s.records = s.records[:n+1]
		if s.size += len(record) + entryCost*(1+len(r.Headers)); s.size >= chunkLimit {
			if err := s.flush(); err != nil {
				return err
			}
		}
	}
	return s.finish()
}

// flush delivers the gathered records. Its error is always a stopped.
func (s *Splitter) flush() error {
	err := s.ctx.Err()
	if err == nil && len(s.records) > 0 {
		s.chunk = source.Chunk{Partition: s.partition, Records: s.records}
		err = s.deliver(&s.chunk)
	}
	// A stale entry would keep a whole response alive.
	clear(s.records[:min(len(s.records)+1, cap(s.records))])
	clear(s.headers)
	s.records, s.headers, s.size = s.records[:0], s.headers[:0], 0
	if err != nil {
		return stopped{err}
	}
	return nil
}

// Rest lets go of the last piece, and of a window that a large record has
// stretched beyond keep bytes.
func (s *Splitter) Rest(keep int) {
	s.ctx, s.deliver, s.body = nil, nil, body{}
	s.inflaters.forget()
	if cap(s.window) > max(keep, 2*windowSize) {
		*s = Splitter{}
	}
}
