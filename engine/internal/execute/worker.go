package execute

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/engine/internal/deadline"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// A worker is one goroutine's part in an attempt: it takes each chunk from the
// reader, through the decoder and any transforms, to every sink.
type worker struct {
	pool    *Pool
	attempt *Attempt
	// ctx is the attempt's. A source.Consumer is passed none.
	ctx     context.Context
	number  int
	readers map[string]*reader
	// logged counts the bad records that the attempt's workers have logged.
	logged *atomic.Int64

	// writers, parts and staged have an entry for each output. A worker that has
	// no rows for a sink makes no writer, and stages nothing.
	writers []sink.Writer
	parts   []deadletter.Part
	staged  []sink.Staged
	// letterWriter is nil unless the dead-letter sink is part of the attempt.
	letterWriter  *deadletter.Writer
	stagedLetters []sink.Staged
	// transformed is nil without transforms.
	transformed *transformed

	// current reads the task in hand, and silence times its source.
	current *reader
	silence *deadline.Timer
	// narrow says that its input lacks some of the job's columns.
	narrow bool
	// offsets has those of the chunk's rows, letters its bad records if there is
	// a letterWriter, and bad the offsets of those that are yet to be counted.
	offsets []int64
	letters []deadletter.Letter
	bad     []int64
	// held has the letters whose records may yet make rows, which siblings follows.
	held     []heldLetter
	siblings siblings

	tally Tally
	// failure is the error that the worker itself gave the reader.
	failure error
}

func newWorker(ctx context.Context, p *Pool, a *Attempt, number int, logged *atomic.Int64) *worker {
	n := len(a.Outputs)
	w := &worker{
		pool: p, attempt: a, ctx: ctx, number: number, readers: p.readersOf(number), logged: logged,
		writers: make([]sink.Writer, n), parts: make([]deadletter.Part, n), staged: make([]sink.Staged, n),
	}
	if o := a.DeadLetters; o != nil {
		w.letterWriter = deadletter.NewWriter(o.Txn, o.Name, a.Stamp, a.LettersSince, number)
	}
	return w
}

// work takes tasks until the batch has none left.
func (w *worker) work(reading context.Context) error {
	if w.letterWriter != nil && w.number == 0 {
		if err := w.attempt.OwedLetters(w.ctx, w.letterWriter); err != nil {
			return err
		}
	}
	pipeline, queue := w.pool.pipeline, w.attempt.Tasks
	for t, ok := queue.Next(); ok; t, ok = queue.Next() {
		in := &pipeline.inputs[pipeline.Index(t.Input)]
		err := w.read(reading, in, t.Ranges)
		if w.failure != nil {
			return w.failure
		}
		if err != nil {
			return fmt.Errorf("source %s: %w", in.Source, err)
		}
	}
	return nil
}

func (w *worker) read(ctx context.Context, in *Input, ranges []source.Range) (err error) {
	replay := w.attempt.Replay
	if replay != nil {
		w.current = newReader(in)
	} else if w.current, err = w.pool.reader(ctx, w.readers, in); err != nil {
		return err
	}
	defer w.current.shrink()
	w.narrow = !in.Format.Schema().Equal(w.pool.pipeline.schemas[0])
	return w.pool.config.Deadline.Watch(ctx, func(ctx context.Context, silence *deadline.Timer) error {
		w.silence = silence
		if replay != nil {
			return replay.Read(ctx, in.ID, w)
		}
		return w.current.source.Read(ctx, ranges, w)
	})
}

// Alive implements source.Watcher.
func (w *worker) Alive(quiet time.Duration) { w.silence.Alive(quiet) }

// Lost implements source.Consumer.
func (w *worker) Lost(g source.Gap) error {
	gap := sink.Gap{Source: w.current.input.ID, Gap: g}
	w.tally.Gaps = append(w.tally.Gaps, gap)
	if !w.attempt.AcceptLoss {
		w.failure = w.pool.config.Loss.Refuse([]sink.Gap{gap})
	}
	return w.failure
}

// Records implements source.Consumer.
func (w *worker) Records(c *source.Chunk) error {
	w.silence.Pause()
	defer w.silence.Resume()
	w.failure = w.process(c)
	return w.failure
}

// finish closes the worker's writers and journals.
func (w *worker) finish() (err error) {
	if err := w.writeLetters(); err != nil {
		return err
	}
	for i, o := range w.attempt.Outputs {
		if w.writers[i] != nil {
			if w.staged[i], err = w.writers[i].Close(w.ctx); err != nil {
				return fmt.Errorf("%s: %w", o.Name, err)
			}
		}
		if err := o.Journal.Flush(w.ctx, &w.parts[i]); err != nil {
			return err
		}
	}
	if w.letterWriter != nil {
		w.tally.Letters, w.tally.sink(flow.Shared).rejectedRows = w.letterWriter.Written()
		w.stagedLetters, err = w.letterWriter.Close(w.ctx)
	}
	return err
}

// handOver adds what the finished worker staged to the outputs.
func (w *worker) handOver() {
	for i, o := range w.attempt.Outputs {
		if w.writers[i] != nil {
			o.Staged = append(o.Staged, w.staged[i])
		}
	}
	if o := w.attempt.DeadLetters; o != nil {
		o.Staged = append(o.Staged, w.stagedLetters...)
	}
}
