package delta_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/testkit/deltatest"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/delta"
	"github.com/weir/weir/source"
	jsonformat "github.com/weir/weir/source/decode/json"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if phrase == "" {
		must(t, err)
	} else if !strings.Contains(fmt.Sprint(err), phrase) {
		t.Fatalf("got error %v, want one with %q", err, phrase)
	}
}

func open(t testing.TB, c delta.Config) *delta.Sink {
	t.Helper()
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
	s, err := delta.New(c)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s.(*delta.Sink)
}

// record decodes JSON objects under a DDL schema.
func record(t testing.TB, schema string, objects ...string) arrow.Record {
	t.Helper()
	format, err := jsonformat.New(jsonformat.Config{Schema: schema})
	must(t, err)
	var chunk source.Chunk
	for _, o := range objects {
		chunk.Records = append(chunk.Records, source.Record{Value: []byte(o)})
	}
	rec, rejects, err := format.NewDecoder().Decode(t.Context(), &chunk)
	if must(t, err); len(rejects) > 0 {
		t.Fatal(rejects)
	}
	return rec
}

func row(t testing.TB, id int) arrow.Record {
	return record(t, "id BIGINT, part STRING", fmt.Sprintf(`{"id":%d,"part":"p:%d é"}`, id, id%2))
}

// An attempt is a job's next batch, staged by one writer.
type attempt struct {
	sink.Txn
	t        testing.TB
	staged   []sink.Staged
	refusals []sink.Refusal
}

// stage moves one partition by one offset, under a query id that is the job's name.
func stage(t testing.TB, s sink.Sink, job string, records ...arrow.Record) (a attempt, err error) {
	b := sink.Batch{Stamp: sink.Stamp{Job: job, QueryID: job}, After: sink.NoBatch, Schema: records[0].Schema(), Writers: 1, Memory: 8 << 20}
	r, err := s.Receipt(t.Context(), job)
	if err != nil {
		return a, err
	}
	if r != nil {
		b.After, b.BatchID = r.BatchID, r.BatchID+1
	}
	b.Moves = []sink.Move{{New: r == nil, From: sink.Position{Offset: b.BatchID}, To: sink.Position{Offset: b.BatchID + 1}}}
	if a.Txn, err = s.Begin(t.Context(), b); err != nil {
		return a, err
	}
	w, err := a.NewWriter(t.Context(), 0)
	for _, rec := range records {
		if err == nil && rec.NumRows() > 0 {
			a.refusals, err = w.Write(t.Context(), sink.Rows{Record: rec, Offsets: upTo(int(rec.NumRows()))})
		}
	}
	if a.t, a.staged = t, make([]sink.Staged, 1); err == nil {
		a.staged[0], err = w.Close(t.Context())
	}
	return a, a.abortAfter(err)
}

func (a attempt) abortAfter(err error) error {
	if err == nil {
		return nil
	}
	return errors.Join(err, a.Abort(a.t.Context()))
}

func (a attempt) commit() error {
	return a.abortAfter(a.Commit(a.t.Context(), sink.Outcome{}, a.staged))
}

func write(t testing.TB, s sink.Sink, job string, records ...arrow.Record) error {
	a, err := stage(t, s, job, records...)
	if err != nil {
		return err
	}
	return a.commit()
}

// fill writes row n as batch n of the job, up to a number of batches.
func fill(t testing.TB, s sink.Sink, batches int) error {
	r, err := s.Receipt(t.Context(), "job")
	next := 0
	if r != nil {
		next = int(r.BatchID) + 1
	}
	for ; err == nil && next < batches; next++ {
		err = write(t, s, "job", row(t, next))
	}
	return errors.Join(err, s.Close())
}

func upTo(n int) (ids []int64) {
	for id := range int64(n) {
		ids = append(ids, id)
	}
	return ids
}

func wantIDs(t *testing.T, dir string, n int) {
	t.Helper()
	store, err := storage.Open(dir)
	must(t, err)
	wantIDsIn(t, store, n)
}

func wantIDsIn(t *testing.T, store storage.Store, n int) {
	t.Helper()
	if got := slices.Sorted(slices.Values(deltatest.IDsIn(t, store))); !slices.Equal(got, upTo(n)) {
		t.Fatalf("the table has ids %v, want each below %d once", got, n)
	}
}

func entryPath(dir string, version int) string {
	return filepath.Join(dir, "_delta_log", fmt.Sprintf("%020d.json", version))
}

func entry(t *testing.T, dir string, version int) string {
	t.Helper()
	text, err := os.ReadFile(entryPath(dir, version))
	must(t, err)
	return string(text)
}

// putEntry commits as another client would.
func putEntry(t *testing.T, dir string, version int, actions ...string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Join(dir, "_delta_log"), 0o700))
	must(t, os.WriteFile(entryPath(dir, version), []byte(strings.Join(actions, "\n")+"\n"), 0o600))
}

const (
	plainProtocol = `{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}`
	rowFields     = `{"name":"id","type":"long","nullable":true,"metadata":{}},{"name":"part","type":"string","nullable":true,"metadata":{}}`
)

func metadata(fields, configuration string, partitionBy ...string) string {
	schema, _ := json.Marshal(`{"type":"struct","fields":[` + fields + `]}`)
	columns, _ := json.Marshal(partitionBy)
	return fmt.Sprintf(`{"metaData":{"id":"theirs","name":"kept","format":{"provider":"parquet"},"schemaString":%s,"partitionColumns":%s,"configuration":{%s}}}`,
		schema, columns, configuration)
}

func glob(t testing.TB, dir, pattern string) []string {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(dir, pattern))
	must(t, err)
	return names
}
