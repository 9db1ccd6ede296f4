// Package execute reads a batch on a pool of workers, takes its records through
// the decoders and transforms, and stages the rows in open transactions. It owns
// the readers, the decoders and the compiled transforms, and knows no history:
// it commits nothing and reads no receipt.
package execute

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/internal/rows/reshape"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// An Input is one of a job's sources, with the settings that decide its rows.
type Input struct {
	ID     string
	Source source.Source
	Format source.Format

	SkipTombstones bool
	OnBadRecord    deadletter.Policy
	// KeepLate says that the job has a dead-letter sink, which then gets late rows.
	KeepLate bool
	// Ends says that the job reads a fixed range.
	Ends bool
	// MaxBadRecords may be nil.
	MaxBadRecords *deadletter.Limit
	Tasks         plan.TaskLimits
}

// A Pipeline is a job's formats and transforms, fitted to each other.
type Pipeline struct {
	inputs []Input
	// transforms and plan are nil for a job without any.
	transforms flow.Transforms
	plan       flow.Plan
	past       flow.History
	// schemas has that of the rows for each sink.
	schemas []*arrow.Schema
}

// Compile fits the transforms, which may be nil, to the inputs, which it keeps.
func Compile(inputs []Input, transforms flow.Transforms, sinks int, past flow.History) (*Pipeline, error) {
	p := &Pipeline{inputs: inputs, transforms: transforms, past: past, schemas: make([]*arrow.Schema, sinks)}
	if err := p.compile(); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Pipeline) compile() error {
	if p.transforms == nil {
		schema, err := p.unionSchema()
		p.schemas = slices.Repeat([]*arrow.Schema{schema}, len(p.schemas))
		return err
	}
	inputs := make([]flow.Input, len(p.inputs))
	for i, in := range p.inputs {
		inputs[i] = flow.Input{ID: in.ID, Schema: in.Format.Schema(), KeepRaw: in.OnBadRecord == deadletter.Keep, KeepLate: in.KeepLate, Ends: in.Ends}
	}
	compiled, err := p.transforms.Compile(inputs, len(p.schemas), p.past)
	if err != nil {
		return err
	}
	p.plan, p.past.JoinNames = compiled, compiled.JoinNames()
	for i := range p.schemas {
		p.schemas[i] = compiled.Schema(i)
	}
	return nil
}

// unionSchema returns the columns of all the inputs, matched by name.
func (p *Pipeline) unionSchema() (*arrow.Schema, error) {
	if len(p.inputs) == 0 {
		return nil, errors.New("the job has no source")
	}
	schema := p.inputs[0].Format.Schema()
	for _, in := range p.inputs[1:] {
		var err error
		if schema, err = reshape.Union(schema, in.Format.Schema()); err != nil {
			return nil, fmt.Errorf("source %s does not fit the sources before it: %w; give them the same type and spelling", in.ID, err)
		}
	}
	return schema, nil
}

// Inputs lists them with the formats that they have now.
func (p *Pipeline) Inputs() []Input { return p.inputs }

// Index gives the place of the input with that id, or -1.
func (p *Pipeline) Index(id string) int {
	return slices.IndexFunc(p.inputs, func(in Input) bool { return in.ID == id })
}

// showsTimestampType reports whether the rows of the input with that id say who set their time.
func (p *Pipeline) showsTimestampType(id string) bool {
	i := p.Index(id)
	return i >= 0 && p.inputs[i].Format.Schema().HasField("timestampType")
}

// Passage says what state an input's rows meet on their way to a sink.
func (p *Pipeline) Passage(input, sink int) flow.Passage {
	if p.plan == nil {
		return flow.Stateless
	}
	return p.plan.Passage(input, sink)
}

// Plan is nil for a job without transforms.
func (p *Pipeline) Plan() flow.Plan { return p.plan }

// Tables lists those that the transforms look rows up in.
func (p *Pipeline) Tables() []flow.Table {
	if p.plan == nil {
		return nil
	}
	return p.plan.Lookups().Tables()
}

// Schemas has that of the rows for each sink.
func (p *Pipeline) Schemas() []*arrow.Schema { return p.schemas }

// Schema is that of a sink's rows. The dead-letter sink's index is flow.Shared.
func (p *Pipeline) Schema(sink int) *arrow.Schema {
	if sink == flow.Shared {
		return deadletter.Schema
	}
	return p.schemas[sink]
}

// Output describes a sink's rows. The dead-letter sink's index is flow.Shared.
func (p *Pipeline) Output(index int) flow.Output {
	if index == flow.Shared || p.plan == nil {
		return flow.Output{Mode: sink.Append}
	}
	return p.plan.Output(index)
}

// HasAggregate reports whether any sink's rows come from an aggregate.
func (p *Pipeline) HasAggregate() bool {
	for i := range p.schemas {
		if p.Output(i).Aggregated {
			return true
		}
	}
	return false
}

// AggregatedMode is a sink's output mode if its rows are aggregated, and else empty.
func (p *Pipeline) AggregatedMode(index int) sink.OutputMode {
	if output := p.Output(index); output.Aggregated {
		return output.Mode
	}
	return ""
}

// AggregatedInputs lists those whose records a sink's aggregated rows may be made
// of. For flow.Shared it lists those of any sink's.
func (p *Pipeline) AggregatedInputs(sink int) (inputs []*Input) {
	for i := range p.inputs {
		if p.Stateful(i) && p.Feeds(i, sink) {
			inputs = append(inputs, &p.inputs[i])
		}
	}
	return inputs
}

// AggregatedPolicy is the one for a bad row among those: the strictest of their inputs'.
func (p *Pipeline) AggregatedPolicy(sink int) deadletter.Policy {
	policy := deadletter.Skip
	for _, in := range p.AggregatedInputs(sink) {
		policy = deadletter.Stricter(policy, in.OnBadRecord)
	}
	return policy
}

// Feeds reports whether an input's records can make rows for a sink. One that has
// left the job, with the index -1, may have fed any.
func (p *Pipeline) Feeds(input, sink int) bool {
	return input < 0 || sink == flow.Shared || p.plan == nil || p.plan.Feeds(input, sink)
}

// Stateful reports whether an input's rows reach a step with state.
func (p *Pipeline) Stateful(input int) bool { return p.plan != nil && p.plan.Stateful(input) }

// HasState reports whether any input's rows do.
func (p *Pipeline) HasState() bool {
	for i := range p.inputs {
		if p.Stateful(i) {
			return true
		}
	}
	return false
}

// NewCounters has an entry, by id, for each input with a limit on bad records.
func (p *Pipeline) NewCounters(b plan.Batch) map[string]*deadletter.Counter {
	counters := map[string]*deadletter.Counter{}
	for _, in := range p.inputs {
		if in.MaxBadRecords != nil {
			counters[in.ID] = deadletter.NewCounter(in.ID, *in.MaxBadRecords, b)
		}
	}
	return counters
}
