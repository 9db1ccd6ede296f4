package job

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/cli/detect"
	"github.com/weir/weir/internal/rows/unknownkeys"
	"github.com/weir/weir/source"
	"github.com/weir/weir/source/decode/debezium"
)

// FetchSchemas gives each input the format that it lacks because its columns
// are a Schema Registry's or the records' own, and the columns that its embedded schemas add.
// It also opens the lookup tables.
// Its error is not a mistake in the job file, unless it
// is a document.Problems from the transforms or sinks, which only now meet those columns.
func (j *Job) FetchSchemas(ctx context.Context) error {
	for i := range j.Query.Inputs {
		if in := &j.Query.Inputs[i]; in.Format == nil {
			if err := j.formats[i].fetchEmbedded(ctx, in); err != nil {
				return fmt.Errorf("source %s: %w", in.ID, err)
			}
			format, err := j.formats[i].open(ctx)
			if err != nil {
				return fmt.Errorf("source %s: %w", in.ID, err)
			}
			in.Format = format
		}
		if plan := j.formats[i]; plan.embedsSchemas() && plan.value.envelope.AddColumns {
			if err := addEmbeddedColumns(ctx, &j.Query.Inputs[i]); err != nil {
				return err
			}
		}
	}
	if err := j.tables.openAll(ctx); err != nil {
		return err
	}
	if j.checkColumns != nil {
		return j.checkColumns()
	}
	return nil
}

// Outline gives the query without the columns that are yet to be fetched, and
// reports whether there are any. It serves to look at a job, never to write.
func (j *Job) Outline() (q engine.Query, partial bool) {
	q = j.Query
	q.Inputs, partial = slices.Clone(q.Inputs), !j.tables.known()
	for i := range q.Inputs {
		if q.Inputs[i].Format == nil {
			q.Inputs[i].Format, partial = j.formats[i].outline, true
		}
	}
	if partial && q.Transforms != nil {
		// No column is known after steps that cannot be compiled yet.
		q.Transforms = nil
		for i := range q.Inputs {
			q.Inputs[i].Format = unfetched{}
		}
	}
	return q, partial
}

// unfetched stands in for a format whose schema is still in the registry.
type unfetched struct{}

func (unfetched) Schema() *arrow.Schema { return arrow.NewSchema(nil, nil) }

func (unfetched) NewDecoder() source.Decoder { return unfetched{} }

func (unfetched) Decode(context.Context, *source.Chunk) (arrow.Record, []source.Reject, error) {
	return nil, nil, errors.New("the schema has not been fetched from the Schema Registry")
}

// eventsSampled is about how many change events are read for their embedded schemas.
const eventsSampled = 64

// embedsSchemas reports whether the source's records may each bring a schema.
func (p *formatPlan) embedsSchemas() bool {
	return p.value != nil && p.value.envelope != nil && p.value.format == "json"
}

// addEmbeddedColumns starts an input with the columns that its topics have by
// now, as a registry's starts at the latest version. The rows that a join has
// held since an earlier run have them too.
func addEmbeddedColumns(ctx context.Context, in *engine.Input) error {
	chunks, err := detect.Sample(ctx, in.Source, eventsSampled)
	if err != nil {
		return fmt.Errorf("source %s: %w", in.ID, err)
	}
	decoder := in.Format.NewDecoder()
	for i := range chunks {
		// The run reports any other error, if it comes to that record.
		_, _, err := decoder.Decode(ctx, &chunks[i])
		if change, ok := errors.AsType[*source.SchemaChange](err); ok {
			in.Format = change.Format
			decoder = in.Format.NewDecoder()
		}
	}
	return nil
}

// Advice reads some of an input's change events, and gives [debezium.Advice].
// It reads nothing of any other input.
func (j *Job) Advice(ctx context.Context, input int) ([]string, error) {
	plan, in := j.formats[input], j.Query.Inputs[input]
	if !plan.embedsSchemas() {
		return nil, nil
	}
	chunks, err := detect.Sample(ctx, in.Source, eventsSampled)
	if err != nil {
		return nil, fmt.Errorf("source %s: %w", in.ID, err)
	}
	events := make([][]byte, len(chunks))
	for i, c := range chunks {
		events[i] = c.Records[0].Value
	}
	return debezium.Advice(plan.value.ready, events), nil
}

// UnknownKeys names the first few keys that an input's schema lacks, in a sample
// of its oldest and newest records. It reads only JSON whose schema the job has.
func (j *Job) UnknownKeys(ctx context.Context, input int) (names []string, _ error) {
	plan, in := j.formats[input], j.Query.Inputs[input]
	if s := plan.spec; in.Format == nil || s.Format != "json" || s.SchemaRegistry != nil || s.RescuedDataColumn != "" {
		return nil, nil
	}
	chunks, err := detect.Sample(ctx, in.Source, eventsSampled)
	if err != nil {
		return nil, fmt.Errorf("source %s: %w", in.ID, err)
	}
	decoder := in.Format.NewDecoder()
	for i := range chunks {
		// An error is a change of the schema, which a run follows.
		if _, _, err := decoder.Decode(ctx, &chunks[i]); err == nil {
			names = unknownkeys.Merge(names, unknownkeys.NamesOf(decoder))
		}
	}
	return names, nil
}
