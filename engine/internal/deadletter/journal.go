package deadletter

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// A Journal keeps, in the checkpoint, the letters for the rows that one sink
// refuses in one attempt. A replay can decode a batch again, but cannot ask a
// sink that has committed it which rows it refused; and the answer may differ
// from attempt to attempt, so the dead-letter sink cannot commit first either.
// It also lists the attempt's [Verdicts].
//
// Invariants:
//  1. A journal is durable before its sink commits, and that commit names it.
//  2. Every later receipt names it too, until the dead-letter sink holds the
//     batch that it is due with. That commit, and no other, has its letters.
//  3. It is removed only once that batch is logged as committed.
type Journal struct {
	log *checkpoint.Log
	id  string
	due int64

	parts, rows atomic.Int64
}

// NewJournal returns one whose letters are due with that batch. It writes nothing yet.
func NewJournal(log *checkpoint.Log, due int64) *Journal {
	return &Journal{log: log, id: rand.Text(), due: due}
}

// Describe gives the journal's entry in its sink's receipt.
func (j *Journal) Describe() sink.RefusedRows {
	return sink.RefusedRows{ID: j.id, Parts: j.parts.Load(), Rows: j.rows.Load(), Due: j.due}
}

// partBytes is about the most that a worker holds of one journal.
const partBytes = 512 << 10

func partName(id string, part int64) string { return fmt.Sprintf("%s-%d", id, part) }

// A Part is a JSON list of letters that one worker is still adding to.
type Part []byte

// A storedLetter is a letter's form in a journal. The checkpoint versions it.
type storedLetter struct {
	Source    string      `json:"source"`
	Topic     string      `json:"topic"`
	Partition int32       `json:"partition"`
	Offset    int64       `json:"offset"`
	Timestamp int64       `json:"timestamp"`
	Key       []byte      `json:"key"`
	Value     []byte      `json:"value"`
	Headers   [][2][]byte `json:"headers,omitempty"`
	Stage     string      `json:"stage"`
	Sink      string      `json:"sink"`
	Field     string      `json:"field,omitempty"`
	Reason    string      `json:"reason"`

	Aggregated bool `json:"aggregated,omitempty"`
}

// Add puts a letter into a worker's part, and stores the part once it is full.
func (j *Journal) Add(ctx context.Context, part *Part, l *Letter) error {
	r := &l.Record
	s := storedLetter{
		l.Key.Source, l.Key.Partition.Topic, l.Key.Partition.Index, r.Offset, r.Timestamp, r.Key, r.Value, nil,
		l.Stage, l.Sink, l.Field, storable(shortened(l.Reason)), l.Aggregated,
	}
	for _, h := range r.Headers {
		s.Headers = append(s.Headers, [2][]byte{h.Key, h.Value})
	}
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	j.rows.Add(1)
	*part = append(append(*part, ','), text...)
	if len(*part) < partBytes {
		return nil
	}
	return j.Flush(ctx, part)
}

// Flush stores a part and empties it. The journal may be nil if the part is empty.
func (j *Journal) Flush(ctx context.Context, part *Part) error {
	if len(*part) == 0 {
		return nil
	}
	list := append(*part, ']')
	list[0], *part = '[', list[:0]
	return j.log.KeepRefused(ctx, j.due, partName(j.id, j.parts.Add(1)-1), json.RawMessage(list))
}

func parsePart(text []byte) ([]Letter, error) {
	var stored []storedLetter
	err := json.Unmarshal(text, &stored)
	letters := make([]Letter, len(stored))
	for i, s := range stored {
		letters[i] = Letter{
			Key:    sink.Key{Source: s.Source, Partition: source.Partition{Topic: s.Topic, Index: s.Partition}},
			Record: source.Record{Offset: s.Offset, Timestamp: s.Timestamp, Key: s.Key, Value: s.Value},
			Stage:  s.Stage, Sink: s.Sink, Field: s.Field, Reason: s.Reason, Aggregated: s.Aggregated,
		}
		for _, h := range s.Headers {
			letters[i].Record.Headers = append(letters[i].Record.Headers, source.Header{Key: h[0], Value: h[1]})
		}
	}
	return letters, err
}

// ErrJournalLost may also mean that another copy of the job has just delivered
// the journal, so the receipts are read back before it is believed.
var ErrJournalLost = errors.New("the checkpoint has lost them")

// ReadJournal passes on the letters of a journal that a receipt names, a part at a time.
func ReadJournal(ctx context.Context, log *checkpoint.Log, r sink.RefusedRows, each func([]Letter) error) error {
	for part := range r.Parts {
		text, err := log.Refused(ctx, r.Due, partName(r.ID, part))
		if err != nil {
			return err
		}
		if text == nil {
			return ErrJournalLost
		}
		letters, err := parsePart(text)
		if err != nil {
			return fmt.Errorf("checkpoint %s, refused rows of batch %d: %w", log, r.Due, err)
		}
		if err := each(letters); err != nil {
			return err
		}
	}
	return nil
}
