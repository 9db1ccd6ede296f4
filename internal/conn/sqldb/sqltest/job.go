package sqltest

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/sql"
	"github.com/weir/weir/source"
	"github.com/weir/weir/source/decode/json"
)

// A Job drives sinks and a hook as the engine does, but lets a test choose which
// worker writes which rows, and in what order.
type Job struct {
	testing.TB
	Name   string
	Format source.Format
	Sinks  []sink.Sink
	Hook   engine.Hook
	// Occasion is what the hook is told, apart from the batch and its rows.
	Occasion engine.Occasion
	// Batch is the id of the next batch.
	Batch int64
	// Mode, unless empty, makes the rows an aggregate's.
	Mode sink.OutputMode

	// Refused has the first sink's reasons in the last attempt, by "PARTITION/OFFSET".
	Refused map[string]string
	// Attempts counts those of the last batch.
	Attempts int
}

// A Chunk is the JSON records of one call to Write.
type Chunk struct {
	Worker    int
	Partition int32
	// Offset is that of the first record.
	Offset  int64
	Records []string
	// Delete makes aggregated rows delete those of their groups.
	Delete bool
}

// Partitions is how many the job's topic has.
const Partitions = 3

// BatchTime is the time of every batch.
var BatchTime = time.Date(2031, 5, 6, 7, 8, 9, 123e6, time.UTC)

// NewJob returns a job whose records have a schema in DDL.
func NewJob(t testing.TB, schema string, sinks ...sink.Sink) *Job {
	t.Helper()
	format, err := json.New(json.Config{Schema: schema})
	if err != nil {
		t.Fatal(err)
	}
	return &Job{TB: t, Name: "job", Format: format, Sinks: sinks}
}

// Job returns a job with one sink, on a connection of its own.
func (s *Server) Job(schema string, c sql.Config) *Job {
	s.Helper()
	return NewJob(s.TB, schema, s.Sink(s.Open(), c))
}

// Check makes the checks of start-up.
func (j *Job) Check() error {
	var errs []error
	for _, s := range j.Sinks {
		errs = append(errs, s.(sink.Checker).Check(j.Context(), j.Name, j.Format.Schema()))
	}
	if j.Hook != nil {
		errs = append(errs, j.Hook.(engine.HookChecker).Check(j.Context()))
	}
	return errors.Join(errs...)
}

// Next returns the next batch. Every batch moves each partition by a million.
func (j *Job) Next() sink.Batch {
	b := sink.Batch{
		Stamp: sink.Stamp{Job: j.Name, Writer: "writer", BatchID: j.Batch, Time: BatchTime},
		After: j.Batch - 1, Schema: j.Format.Schema(), Writers: 4, Memory: 1 << 20,
		Aggregated: j.Mode != "", Mode: j.Mode, Replace: sink.Replacement{All: j.Mode == sink.Complete},
	}
	for i := range int32(Partitions) {
		b.Moves = append(b.Moves, sink.Move{
			Key: sink.Key{Source: "in", Partition: source.Partition{Topic: "t", Index: i}}, New: j.Batch == 0,
			From: sink.Position{Offset: j.Batch * 1e6}, To: sink.Position{Offset: (j.Batch + 1) * 1e6},
		})
	}
	return b
}

// Rows decodes a chunk.
func (j *Job) Rows(c Chunk) sink.Rows {
	j.Helper()
	in := source.Chunk{Partition: source.Partition{Topic: "t", Index: c.Partition}}
	rows := sink.Rows{Source: "in", Partition: in.Partition}
	for i, text := range c.Records {
		rows.Offsets = append(rows.Offsets, c.Offset+int64(i))
		in.Records = append(in.Records, source.Record{Offset: rows.Offsets[i], Value: []byte(text)})
	}
	record, rejects, err := j.Format.NewDecoder().Decode(j.Context(), &in)
	if err != nil || len(rejects) > 0 {
		j.Fatalf("the test's own records are bad: %v %v", rejects, err)
	}
	if j.Mode != "" {
		rows = sink.Rows{Aggregated: true}
	}
	if c.Delete {
		rows.Changes = slices.Repeat([]sink.Change{{Delete: true}}, len(c.Records))
	}
	rows.Record = record
	return rows
}

// Write delivers a batch of records from one partition.
func (j *Job) Write(records ...string) error {
	if len(records) == 0 {
		return j.Deliver()
	}
	return j.Deliver(Chunk{Records: records})
}

// Deliver attempts a batch up to four times, and then calls the hook's After.
func (j *Job) Deliver(chunks ...Chunk) error {
	err := sink.ErrTransient
	for j.Attempts = 0; j.Attempts < 4 && errors.Is(err, sink.ErrTransient); j.Attempts++ {
		err = j.Attempt(chunks...)
	}
	if err == nil && j.Hook != nil {
		err = j.Hook.After(j.Context(), j.Occasion)
	}
	return err
}

// Attempt makes one attempt at the next batch.
func (j *Job) Attempt(chunks ...Chunk) (err error) {
	ctx, b := j.Context(), j.Next()
	var open []sink.Txn
	defer func() {
		for _, txn := range open {
			err = errors.Join(err, txn.Abort(ctx))
		}
	}()
	for _, s := range j.Sinks {
		txn, err := s.Begin(ctx, b)
		if err != nil {
			return err
		}
		open = append(open, txn)
	}
	o := &j.Occasion
	o.Job, o.BatchID, o.Time, o.Rows = j.Name, b.BatchID, b.Time, 0
	if j.Hook != nil {
		err = j.Hook.Before(ctx, *o)
	}
	if err == nil {
		o.Rows, err = j.stage(open, chunks)
	}
	if err == nil && j.Hook != nil {
		err = j.Hook.Staged(ctx, *o)
	}
	for err == nil && len(open) > 0 {
		if err = open[0].Commit(ctx, sink.Outcome{Rows: o.Rows}, nil); err == nil {
			open = open[1:]
		}
	}
	if err == nil {
		j.Batch++
	}
	return err
}

func (j *Job) stage(open []sink.Txn, chunks []Chunk) (rows int64, err error) {
	j.Refused = map[string]string{}
	writers := map[[2]int]sink.Writer{}
	for _, c := range chunks {
		rows += int64(len(c.Records))
		for i, txn := range open {
			id := [2]int{i, c.Worker}
			if writers[id] == nil {
				if writers[id], err = txn.NewWriter(j.Context(), c.Worker); err != nil {
					return 0, err
				}
			}
			refusals, err := writers[id].Write(j.Context(), j.Rows(c))
			if err != nil {
				return 0, err
			}
			for _, r := range refusals {
				if i == 0 {
					j.Refused[fmt.Sprint(c.Partition, "/", c.Offset+int64(r.Row))] = r.Reason
				}
			}
		}
	}
	for _, w := range writers {
		_, closeErr := w.Close(j.Context())
		err = errors.Join(err, closeErr)
	}
	return rows - int64(len(j.Refused)), err
}
