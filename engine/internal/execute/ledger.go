package execute

import (
	"math/bits"
	"sync"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/sink"
)

// A ledger notes what becomes of each offset, where transforms make any number
// of rows of a record, at any time in the batch. An offset takes a bit in each
// plane. Several goroutines may add to it.
type ledger struct {
	planes int
	mu     sync.Mutex
	books  map[bookID]map[int64]page
}

// A bookID keeps the records that earlier batches have counted apart.
type bookID struct {
	sink.Key
	earlier bool
}

// A page has the planes for pageOffsets offsets. One without a bit is nil.
type page []*[pageOffsets / 64]uint64

const pageOffsets = 4096

// Each sink has four planes, and so has flow.Shared: for the records that were
// written, that were rejected, that a step with state has used, and that came late for one.
const planesPerSink = 4

func writtenPlane(sink int) int  { return planesPerSink * (sink - flow.Shared) }
func rejectedPlane(sink int) int { return writtenPlane(sink) + 1 }
func usedPlane(sink int) int     { return writtenPlane(sink) + 2 }
func latePlane(sink int) int     { return writtenPlane(sink) + 3 }

func newLedger(sinks int) *ledger {
	return &ledger{planes: writtenPlane(sinks), books: map[bookID]map[int64]page{}}
}

func (l *ledger) book(id bookID) map[int64]page {
	if l.books[id] == nil {
		l.books[id] = map[int64]page{}
	}
	return l.books[id]
}

func (l *ledger) page(book map[int64]page, offset int64, plane int) page {
	p := book[offset/pageOffsets]
	if p == nil {
		p = make(page, l.planes)
		book[offset/pageOffsets] = p
	}
	if p[plane] == nil {
		p[plane] = new([pageOffsets / 64]uint64)
	}
	return p
}

func (p page) word(plane int, at int64) uint64 {
	if p[plane] == nil {
		return 0
	}
	return p[plane][at]
}

func (l *ledger) mark(k sink.Key, plane int, offsets []int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	book := l.book(bookID{Key: k})
	var p page
	for i, offset := range offsets {
		if i == 0 || offset/pageOffsets != offsets[i-1]/pageOffsets {
			p = l.page(book, offset, plane)
		}
		p[plane][offset%pageOffsets/64] |= 1 << (offset % 64)
	}
}

// reject marks a record, and reports whether it is new for that sink, and for all.
func (l *ledger) reject(id bookID, sink int, offset int64) (newHere, newAnywhere bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	plane := rejectedPlane(sink)
	p, at, bit := l.page(l.book(id), offset, plane), offset%pageOffsets/64, uint64(1)<<(offset%64)
	newHere, newAnywhere = p[plane][at]&bit == 0, true
	for other := rejectedPlane(flow.Shared); other < l.planes; other += planesPerSink {
		newAnywhere = newAnywhere && p.word(other, at)&bit == 0
	}
	p[plane][at] |= bit
	return newHere, newAnywhere
}

// hasWritten reports whether a record has made a row for a sink, or with flow.Shared for any.
func (l *ledger) hasWritten(k sink.Key, sink int, offset int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.books[bookID{Key: k}][offset/pageOffsets]
	for plane := 0; plane < len(p); plane += planesPerSink {
		if (sink == flow.Shared || plane == writtenPlane(sink)) && p.word(plane, offset%pageOffsets/64)&(1<<(offset%64)) != 0 {
			return true
		}
	}
	return false
}

// close adds the offsets to a tally and forgets them. A record counts as
// rejected if any of its rows was, else as written if any was, and else as late.
func (l *ledger) close(p *Pipeline, t *Tally) {
	for id, book := range l.books {
		input := p.Index(id.Source)
		for sink := flow.Shared; sink < len(p.schemas) && !id.earlier; sink++ {
			sum, fed := t.sink(sink), sink == flow.Shared || p.Feeds(input, sink)
			for _, pg := range book {
				for at := range int64(pageOffsets / 64) {
					written := pg.word(writtenPlane(sink), at) | pg.word(usedPlane(sink), at)
					late := pg.word(latePlane(sink), at)
					if fed {
						written |= pg.word(usedPlane(flow.Shared), at)
						late |= pg.word(latePlane(flow.Shared), at)
					}
					rejected := pg.word(rejectedPlane(sink), at) | pg.word(rejectedPlane(flow.Shared), at)
					sum.written += int64(bits.OnesCount64(written &^ rejected))
					sum.late += int64(bits.OnesCount64(late &^ written &^ rejected))
					sum.rejected += int64(bits.OnesCount64(rejected))
				}
			}
		}
	}
	clear(l.books)
}
