package jobtest

import (
	"context"
	"slices"

	"github.com/weir/weir/sink"
)

// A memorySink keeps an item for each row. It is its own transaction and its
// own writer, since a test has one batch and one worker.
type memorySink[T any] struct {
	name string
	// take calls keep for each row that it does not refuse.
	take  func(rows sink.Rows, keep func(place, T)) []sink.Refusal
	items []item[T]
}

type item[T any] struct {
	at    place
	value T
}

func (s *memorySink[T]) String() string { return s.name }

func (s *memorySink[T]) Ephemeral() {}

func (s *memorySink[T]) CheckOutputMode(sink.OutputMode) error { return nil }

func (s *memorySink[T]) Receipt(context.Context, string) (*sink.Receipt, error) { return nil, nil }

func (s *memorySink[T]) Begin(context.Context, sink.Batch) (sink.Txn, error) { return s, nil }

func (s *memorySink[T]) Close() error { return nil }

func (s *memorySink[T]) NewWriter(context.Context, int) (sink.Writer, error) {
	return memoryWriter[T]{s}, nil
}

func (s *memorySink[T]) Commit(context.Context, sink.Outcome, []sink.Staged) error { return nil }

// Abort forgets an attempt, as when the columns change half way.
func (s *memorySink[T]) Abort(context.Context) error {
	s.items = nil
	return nil
}

// sorted gives the items in the order of their records, and is never nil.
// Those without a record stay in the order in which they came.
func (s *memorySink[T]) sorted() []T {
	slices.SortStableFunc(s.items, func(a, b item[T]) int { return a.at.compare(b.at) })
	values := make([]T, len(s.items))
	for i, it := range s.items {
		values[i] = it.value
	}
	return values
}

type memoryWriter[T any] struct{ sink *memorySink[T] }

func (w memoryWriter[T]) Write(_ context.Context, rows sink.Rows) ([]sink.Refusal, error) {
	keep := func(at place, value T) { w.sink.items = append(w.sink.items, item[T]{at, value}) }
	return w.sink.take(rows, keep), nil
}

func (w memoryWriter[T]) Close(context.Context) (sink.Staged, error) { return nil, nil }
