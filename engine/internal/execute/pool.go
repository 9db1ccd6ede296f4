package execute

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/engine/internal/deadline"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/source"
)

// Config has the settings of a [Pool].
type Config struct {
	// Workers is the most that read at once, and SortMemory what steps with state may sort in.
	Workers    int
	SortMemory int64
	Deadline   deadline.Deadline
	Loss       plan.LossPolicy
	// SinkNames and Upserts have an entry for each of the pipeline's sinks.
	SinkNames []string
	Upserts   []bool
	Logger    *slog.Logger
	// OnReject, unless nil, is told of the bad records that are logged.
	OnReject func(*deadletter.BadRecordError)
}

// A Pool holds what the workers keep from batch to batch. It runs one attempt at a time.
type Pool struct {
	config   Config
	pipeline *Pipeline
	// readers has, for each worker, one for each input that it has read, by id.
	readers []map[string]*reader
	// measured is the payload per offset in the last batch that had any.
	measured int64
}

// NewPool returns a pool that opens its readers as it needs them.
func NewPool(p *Pipeline, c Config) *Pool { return &Pool{config: c, pipeline: p} }

// Close ends the readers. It ignores their errors: a reader holds nothing that could be lost.
func (p *Pool) Close() {
	for _, byInput := range p.readers {
		for _, r := range byInput {
			_ = r.source.Close()
		}
	}
	p.readers = nil
}

// Tasks cuts a batch up for as many workers as it earns.
func (p *Pool) Tasks(b plan.Batch) *plan.TaskQueue { return p.tasks(b, p.config.Workers) }

func (p *Pool) tasks(b plan.Batch, workers int) *plan.TaskQueue {
	var limits []plan.TaskLimits
	for _, in := range p.pipeline.inputs {
		limits = append(limits, in.Tasks)
	}
	offsetBytes := int64(plan.AssumedOffsetBytes)
	if p.measured > 0 {
		// Tiny records cost more than their bytes suggest.
		offsetBytes = max(p.measured, plan.AssumedOffsetBytes/2)
	}
	return plan.NewTaskQueue(b, limits, workers, offsetBytes)
}

func (p *Pool) readersOf(worker int) map[string]*reader {
	for len(p.readers) <= worker {
		p.readers = append(p.readers, map[string]*reader{})
	}
	return p.readers[worker]
}

// reader returns a worker's reader for an input, and opens it the first time.
func (p *Pool) reader(ctx context.Context, own map[string]*reader, in *Input) (*reader, error) {
	if r := own[in.ID]; r != nil {
		return r, nil
	}
	r := newReader(in)
	err := p.config.Deadline.Call(ctx, func(ctx context.Context) (err error) {
		r.source, err = in.Source.NewReader(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	own[in.ID] = r
	return r, nil
}

// A NewerSchema is the error of an attempt that met records which an input's format
// cannot hold. After [Pool.Evolve], the batch can be attempted again.
type NewerSchema struct {
	*source.SchemaChange
	// Input is the id of that input.
	Input string
}

// Evolve gives an input its newer format, between two attempts, and fits the transforms to it.
func (p *Pool) Evolve(change NewerSchema) error {
	p.pipeline.inputs[p.pipeline.Index(change.Input)].Format = change.Format
	for _, own := range p.readers {
		if r := own[change.Input]; r != nil {
			r.renewDecoder()
		}
	}
	return p.pipeline.compile()
}

// CountRecords reads a batch only to count its records.
func (p *Pool) CountRecords(ctx context.Context, b plan.Batch) (records int64, _ error) {
	err := p.EachChunk(ctx, b, func(_ string, c *source.Chunk) { records += int64(len(c.Records)) })
	return records, err
}

// EachChunk reads a batch without decoding it, and passes on its records with their input's id.
func (p *Pool) EachChunk(ctx context.Context, b plan.Batch, visit func(input string, c *source.Chunk)) error {
	queue := p.tasks(b, 1)
	for t, ok := queue.Next(); ok; t, ok = queue.Next() {
		in := &p.pipeline.inputs[p.pipeline.Index(t.Input)]
		r, err := p.reader(ctx, p.readersOf(0), in)
		if err == nil {
			err = p.config.Deadline.Watch(ctx, func(ctx context.Context, silence *deadline.Timer) error {
				return r.source.Read(ctx, t.Ranges, &chunkVisitor{silence, t.Input, visit})
			})
		}
		if err != nil {
			return fmt.Errorf("source %s: %w", in.Source, err)
		}
	}
	return nil
}

// A chunkVisitor is a source.Consumer, and by its timer a source.Watcher.
type chunkVisitor struct {
	*deadline.Timer
	input string
	visit func(input string, c *source.Chunk)
}

func (c *chunkVisitor) Records(chunk *source.Chunk) error {
	c.visit(c.input, chunk)
	c.Resume()
	return nil
}

// Lost leaves the loss to be found again by the batch itself.
func (*chunkVisitor) Lost(source.Gap) error { return nil }
