package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/engine/internal/execute"
	"github.com/weir/weir/sink"
)

// An Output describes the rows for one sink.
type Output struct {
	Schema *arrow.Schema
	// Mode is that in which an aggregate's rows come. It is empty for any other rows.
	Mode sink.OutputMode
}

// Outputs describes the rows for each of the sinks, or says why one cannot take
// them. Every input must have its Format.
func (q Query) Outputs() ([]Output, error) {
	p, err := q.compile(flow.History{})
	// Only a join's columns depend on the checkpoint, which may be far away.
	if q.Transforms != nil && (err != nil || p.Plan().Joins()) {
		columns, unread := q.readColumns(context.Background())
		if unread != nil {
			return nil, unread
		}
		p, err = q.compile(columns)
	}
	if err != nil {
		return nil, err
	}
	outputs := make([]Output, len(q.Sinks))
	for i := range outputs {
		outputs[i] = Output{p.Schema(i), p.AggregatedMode(i)}
	}
	return outputs, nil
}

// Schemas returns, for each of the sinks, the columns of its rows.
// Every input must have its Format.
func (q Query) Schemas() (schemas []*arrow.Schema, _ error) {
	outputs, err := q.Outputs()
	for _, o := range outputs {
		schemas = append(schemas, o.Schema)
	}
	return schemas, err
}

// compile fits the transforms to the inputs and to the sinks, of which any may be nil.
func (q Query) compile(past flow.History) (*execute.Pipeline, error) {
	transforms := q.Transforms
	if transforms != nil {
		transforms = transforms.WithSinks(q.describeSinks())
	}
	p, err := execute.Compile(q.executeInputs(), transforms, len(q.Sinks), past)
	if err != nil {
		return nil, err
	}
	var problems []error
	for i := range q.Sinks {
		if err := q.checkOutput(p, i); err != nil {
			problems = append(problems, &flow.Mistake{Sink: i, Step: -1, Key: "outputMode", Item: -1, Err: err})
		}
	}
	return p, errors.Join(problems...)
}

// checkOutput returns why the sink with that index cannot take its kind of rows.
func (q Query) checkOutput(p *execute.Pipeline, i int) error {
	output, to := p.Output(i), q.Sinks[i]
	switch {
	case !output.Aggregated && output.Mode == sink.Complete:
		return errors.New("complete replaces the sink's rows by an aggregate's, and these rows come from none; " +
			"add a query with GROUP BY, or use append")
	case !output.Aggregated || to == nil:
		return nil
	}
	if err := sink.CheckAggregates(to, output.Mode); err != nil {
		return fmt.Errorf("%s cannot take an aggregate in %s mode: %w", to, output.Mode, err)
	}
	if q.DeadLetter == nil || p.AggregatedPolicy(i) != deadletter.Keep {
		return nil
	}
	if err := sink.CheckAggregates(q.DeadLetter, sink.Append); err != nil {
		return fmt.Errorf("%s cannot take the dead letters of this aggregate: %w", q.DeadLetter, err)
	}
	return nil
}

// describeSinks has an entry for each sink, which is zero for one that is nil.
func (q Query) describeSinks() []flow.Sink {
	sinks := make([]flow.Sink, len(q.Sinks))
	for i, s := range q.Sinks {
		if s != nil {
			sinks[i].Name = s.String()
		}
		if u, ok := s.(sink.Upserter); ok {
			sinks[i].Key = u.UpsertKey()
		}
	}
	return sinks
}

func (q Query) upserts() (upserts []bool) {
	for _, s := range q.describeSinks() {
		upserts = append(upserts, len(s.Key) > 0)
	}
	return upserts
}
