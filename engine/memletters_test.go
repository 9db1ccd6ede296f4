package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/sink"
)

// A letterSink is a memSink for dead letters. Its ids are places in written.
type letterSink struct {
	*memSink
	written []map[string]any
	// largest is the most rows that one write has had.
	largest int64
}

type letterTxn struct {
	sink.Txn
	to *letterSink
}

type letterWriter struct {
	memWriter
	to *letterSink
}

func (s *letterSink) Begin(ctx context.Context, b sink.Batch) (sink.Txn, error) {
	txn, err := s.memSink.Begin(ctx, b)
	return letterTxn{txn, s}, err
}

func (t letterTxn) NewWriter(context.Context, int) (sink.Writer, error) {
	return &letterWriter{to: t.to}, nil
}

func (w *letterWriter) Write(_ context.Context, rows sink.Rows) ([]sink.Refusal, error) {
	if w.to.refuses != nil {
		return []sink.Refusal{{Reason: "too long"}}, nil
	}
	if !slices.IsSorted(rows.Offsets) {
		return nil, fmt.Errorf("the offsets %v are out of order", rows.Offsets)
	}
	text, err := json.Marshal(array.RecordToStructArray(rows.Record))
	var letters []map[string]any
	if err == nil {
		err = json.Unmarshal(text, &letters)
	}
	w.to.mu.Lock()
	defer w.to.mu.Unlock()
	w.to.largest = max(w.to.largest, rows.Record.NumRows())
	for _, l := range letters {
		w.ids, w.to.written = append(w.ids, int64(len(w.to.written))), append(w.to.written, l)
	}
	return nil, err
}

func (s *letterSink) letters() (committed []map[string]any) {
	for _, i := range s.rows() {
		committed = append(committed, s.written[i])
	}
	return committed
}

// withDeadLetters gives the job a new dead-letter sink.
func (f *fixture) withDeadLetters() *letterSink {
	s := &letterSink{memSink: newMemSink("letters")}
	f.DeadLetter, f.in.OnBadRecord = s, engine.DeadLetterBadRecord
	return s
}

// wantLetters takes each letter's offset, and then the sink that it names, if any.
func (f *fixture) wantLetters(s *letterSink, want ...string) {
	f.Helper()
	var got []string
	for _, l := range s.letters() {
		name, _ := l["sink"].(string)
		got = append(got, strings.TrimSpace(fmt.Sprint(l["offset"], " ", name)))
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		f.Fatalf("the dead letters are %q, want %q", got, want)
	}
}

func (f *fixture) wantNoJournals() {
	f.Helper()
	for name := range f.disk.Files() {
		if strings.Contains(name, "/refused/") {
			f.Fatalf("%s is left", name)
		}
	}
}

func among(ids ...int64) func(int64) bool {
	return func(id int64) bool { return slices.Contains(ids, id) }
}
