package engine_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/internal/conn/sqldb/sqltest"
	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltascan"
	"github.com/weir/weir/internal/lake/parquetfile/parquetread"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/storage/faultfs"
	"github.com/weir/weir/internal/storage/s3test"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
	"github.com/weir/weir/sink/delta"
	"github.com/weir/weir/sink/parquet"
	"github.com/weir/weir/sink/sql"
	"github.com/weir/weir/source"
	"github.com/weir/weir/source/decode/metadata"
)

// A redoing is a job with real sinks, whose rows store their offsets.
type redoing struct {
	*flowing
	// kinds has parquet, delta or sql for each sink. lettered adds a folder of dead letters.
	kinds    []string
	lettered bool
	server   *sqltest.Server
	// table has the upsert of a Delta table too, and index that one's folder.
	table sql.Config
	index string
	// bucket, unless nil, takes the place of the disk for the sinks.
	bucket *s3test.Folder
}

var everyKind = []string{"parquet", "delta", "sql"}

func newRedoing(t *testing.T, partitions int, kinds ...string) *redoing {
	f := &redoing{flowing: newFlowing(t, partitions, "t"), kinds: kinds, table: sql.Config{Table: "t"}, index: t.TempDir()}
	if slices.Contains(kinds, "sql") {
		f.server = sqltest.New(t, sqltest.SQLite)
	}
	f.stores("topic", "partition", "offset")
	f.restart()
	return f
}

func (f *redoing) stores(columns ...string) {
	for i := range f.Inputs {
		var err error
		f.Inputs[i].Format, err = metadata.With(f.format(eventColumns), metadata.Config{Metadata: columns})
		f.must(err)
	}
}

// restart gives the job the sinks of a new process.
func (f *redoing) restart() {
	quiet := slog.New(slog.DiscardHandler)
	keep := func(s sink.Sink, err error) sink.Sink {
		f.must(err)
		f.Cleanup(func() { f.must(s.Close()) })
		return s
	}
	upsert := sink.Upsert{Key: f.table.Key, SequenceBy: f.table.SequenceBy, DeleteField: f.table.DeleteField, Unchanged: f.table.Unchanged}
	f.Sinks = nil
	for _, kind := range f.kinds {
		switch kind {
		case "parquet":
			f.Sinks = append(f.Sinks, keep(parquet.New(parquet.Config{Store: f.store(kind), Logger: quiet})))
		case "delta":
			f.Sinks = append(f.Sinks, keep(delta.New(delta.Config{Store: f.store(kind), NoMaintenance: true, Upsert: upsert, IndexCache: f.index, Logger: quiet})))
		default:
			f.Sinks = append(f.Sinks, f.server.Sink(f.server.Open(), f.table))
		}
	}
	if f.lettered {
		f.DeadLetter = keep(parquet.New(parquet.Config{Store: f.store("letters"), Logger: quiet}))
		f.in.OnBadRecord = engine.DeadLetterBadRecord
	}
}

func (f *redoing) store(name string) storage.Store {
	if f.bucket == nil {
		return f.onDisk(name)
	}
	store, err := storage.Open(f.bucket.URL(name))
	f.must(err)
	return store
}

func (f *redoing) events(partition, n int) {
	for range n {
		f.event("t", partition, int(f.produced)+1, f.produced)
	}
}

// column gives a number from each row that a reader of the sink sees, sorted.
func (f *redoing) column(kind, name string) (values []int64) {
	f.Helper()
	add := func(value any) {
		n, err := strconv.ParseInt(fmt.Sprint(value), 10, 64)
		f.must(err)
		values = append(values, n)
	}
	switch kind {
	case "sql":
		for _, row := range f.server.Rows("SELECT " + name + " FROM t") {
			add(row)
		}
	case "delta":
		table, err := deltascan.Open(f.Context(), f.store(kind), deltalog.Latest)
		f.must(err)
		f.must(table.Scan(f.Context(), deltascan.Options{Columns: []string{name}}, func(rows deltascan.Rows) error {
			for i := range rows.Positions {
				add(rows.Record.Column(0).ValueStr(i))
			}
			return nil
		}))
	default:
		files, err := datafile.List(f.Context(), f.store(kind))
		f.must(err)
		for _, file := range files {
			content, err := f.store(kind).Get(f.Context(), file)
			f.must(err)
			rows, err := parquetread.Read(bytes.NewReader(content), int64(len(content)))
			f.must(err)
			for _, row := range rows {
				add(row[name])
			}
		}
	}
	slices.Sort(values)
	return values
}

func (f *redoing) wantIDs(want ...int64) {
	f.Helper()
	for _, kind := range f.kinds {
		wantEqual(f.T, "the ids in "+kind, fmt.Sprint(f.column(kind, "id")), fmt.Sprint(want))
	}
}

// wantVerified demands a check that finds no fault, and goes at least so deep.
func (f *redoing) wantVerified(depth audit.Depth) {
	f.Helper()
	report, err := engine.Verify(f.Context(), f.query())
	f.must(err)
	for _, s := range report.Sinks {
		if s.Faults() > 0 || s.Depth != depth && s.Depth != audit.Offsets {
			f.Fatalf("%s was checked by its %s, with %+v", s.Description, s.Depth, s.List)
		}
	}
}

// replacing goes to an offset in each partition of every source.
func replacing(offsets ...int64) engine.Target {
	return engine.Target{Replace: true, Offsets: func(_ int, b source.Bounds) (source.Offsets, error) {
		to := source.Offsets{}
		for p := range b {
			to[p] = offsets[p.Index]
		}
		return to, nil
	}}
}

// replace makes the reset, whose preview must have written nothing, and gives what it says of each sink.
func (f *redoing) replace(to engine.Target) string {
	f.Helper()
	before := f.disk.Files()
	move, err := engine.PlanReset(f.Context(), f.query(), to)
	f.must(err)
	wantEqual(f.T, "an untouched disk", maps.EqualFunc(before, f.disk.Files(), bytes.Equal), true)
	f.must(move.Apply(f.Context()))
	var said []string
	for _, r := range move.Removed {
		said = append(said, strings.TrimSpace(fmt.Sprint(r.Rows, " ", r.Kept)))
	}
	return strings.Join(said, ", ")
}

// refuse demands a refusal for every sink, and that nothing changes.
func (f *redoing) refuse(to engine.Target, phrase string) {
	f.Helper()
	before := f.disk.Files()
	err := engine.Reset(f.Context(), f.query(), to)
	f.wantError(err, phrase)
	wantEqual(f.T, "the sinks named in "+err.Error(), strings.Count(err.Error(), phrase), len(f.kinds))
	wantEqual(f.T, "an untouched disk", maps.EqualFunc(before, f.disk.Files(), bytes.Equal), true)
}

// twoBatches has the ids 0-3 and 6-7 in partition 0, and 4-5 and 8 in partition 1.
func (f *redoing) twoBatches() *redoing {
	f.events(0, 4)
	f.events(1, 2)
	f.run()
	f.events(0, 2)
	f.events(1, 1)
	f.run()
	return f
}

func TestAResetReplacesRowsAndDeadLetters(t *testing.T) {
	sqltest.Each(t, func(s *sqltest.Server) {
		f := newRedoing(s.TB.(*testing.T), 2, everyKind...)
		f.server, f.lettered = s, true
		f.restart()
		f.send("t", 1, 0, "bad")
		f.twoBatches()
		f.send("t", 1, 0, "bad")
		f.run()

		wantEqual(f.T, "removed", f.replace(replacing(2, 3)), "5, 5, 5, 1")
		f.wantIDs(0, 1, 4, 5)
		f.wantVerified(audit.Offsets)
		f.steps(transform.Step{Filter: "id <> 3 AND id <> 0"})
		f.run()
		f.wantIDs(0, 1, 2, 4, 5, 6, 7, 8)
		wantEqual(f.T, "letters", fmt.Sprint(f.column("letters", "offset")), "[0 4]")
		f.wantVerified(audit.Offsets)
	})
}

func TestAResetReplacesRowsInS3ThroughLostReplies(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	f := newRedoing(t, 2, "parquet", "delta")
	f.bucket = s3test.New(t)
	f.restart()
	f.twoBatches()
	dropped := f.bucket.DropWriteReplies(5)
	wantEqual(t, "removed", f.replace(replacing(2, 2)), "5, 5")
	wantEqual(t, "some replies were lost", dropped() > 0, true)
	f.bucket.Meddle(nil)
	f.wantIDs(0, 1, 4, 5)
	f.run()
	f.wantIDs(ids(0, 9)...)
	f.wantVerified(audit.Offsets)
}

func TestAReplayInS3WritesEachLetterOnceThroughLostReplies(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	f := newRedoing(t, 1, "parquet", "delta")
	f.bucket = s3test.New(t)
	f.withLetters().wantIDs(0, 2, 3, 4)
	dropped := f.bucket.DropWriteReplies(4)
	f.must(f.replay())
	wantEqual(t, "some replies were lost", dropped() > 0, true)
	f.bucket.Meddle(nil)
	f.wantIDs(ids(0, 6)...)
	f.restart()
	f.wantEachOnce()
	status, err := engine.Inspect(t.Context(), f.query())
	f.must(err)
	wantEqual(t, "open letters", status.OpenLetters, 0)
}

func TestAResetReplacesReplayedRowsLikeAnyOthers(t *testing.T) {
	f := newRedoing(t, 1, everyKind...)
	f.lettered = true
	f.restart()
	replay := func() {
		f.derives("n", "id")
		_, err := engine.Replay(t.Context(), f.query(), true)
		f.must(err)
		f.wantIDs(ids(0, 6)...)
		f.wantVerified(audit.Offsets)
	}
	run := func() {
		f.derives("n", "CAST(CASE WHEN id IN (1, 4) THEN 'bad' ELSE '0' END AS BIGINT)")
		f.run()
	}
	f.events(0, 6)
	run()
	replay()
	for _, to := range []int64{3, 0} {
		wantEqual(t, "removed", f.replace(replacing(to)), fmt.Sprintf("%d, %[1]d, %[1]d, %d", 6-to, 2-to/3))
		f.wantVerified(audit.Offsets)
		run()
		replay()
	}
}

func TestAReplacementMendsAPlainResetAndMissingRows(t *testing.T) {
	plain := replacing(3, 1)
	plain.Replace = false
	for _, ranSince := range []bool{false, true} {
		f := newRedoing(t, 2, everyKind...).twoBatches()
		f.must(engine.Reset(t.Context(), f.query(), plain))
		if ranSince {
			f.run()
		}
		f.replace(replacing(3, 1))
		f.run()
		f.wantIDs(ids(0, 9)...)
		f.wantVerified(audit.Offsets)
	}
	f := newRedoing(t, 2, "sql").twoBatches()
	f.server.Exec("DELETE FROM t WHERE id = 7")
	wantEqual(t, "removed", f.replace(replacing(3, 1)), "4")
	f.run()
	f.wantVerified(audit.Offsets)

	f.server.Exec("DELETE FROM t WHERE id = 0")
	f.replace(replacing(3, 1))
	report, err := engine.Verify(t.Context(), f.query())
	f.must(err)
	wantEqual(t, "findings of the row that is still missing", report.Sinks[0].Counts[audit.MissingRows], 1)
}

func TestOnlyAWholeOutputIsReplacedWithoutTrueOffsets(t *testing.T) {
	for phrase, edit := range map[string]func(*redoing){
		"do not store their offsets": func(f *redoing) { f.stores() },
		"do not tell":                func(f *redoing) { f.stores("offset") },
		"column kafka_offset other":  func(f *redoing) { f.derives("kafka_offset", "kafka_offset + 1") },
		"column kafka_partition":     func(f *redoing) { f.derives("kafka_partition", "1 - kafka_partition") },
		"column kafka_topic":         func(f *redoing) { f.derives("kafka_topic", "upper(kafka_topic)") },
	} {
		f := newRedoing(t, 2, everyKind...)
		edit(f)
		f.skip(0, 1) // a transaction's marker
		f.twoBatches()
		f.refuse(replacing(2, 0), phrase)
		for range 2 {
			wantEqual(t, phrase, f.replace(replacing(0, 0)), "9, 9, 9")
			f.wantIDs()
			f.run()
			f.wantIDs(ids(0, 9)...)
		}
	}
}

func (f *redoing) derives(name, expression string) {
	f.steps(transform.Step{Derive: []transform.Column{{Name: name, Expr: expression}}})
}

func TestNoRowIsRemovedThatCannotBeWrittenAgain(t *testing.T) {
	compact := func(f *redoing) { f.with("t", 0, func(p *memPartition) { p.records[2] = nil }) }
	f := newRedoing(t, 2, everyKind...).twoBatches()
	compact(f)
	f.refuse(replacing(0, 0), "no further than offset 3")
	wantEqual(t, "removed", f.replace(replacing(3, 0)), "6, 6, 6")

	f = newRedoing(t, 2, everyKind...)
	f.stores()
	compact(f.twoBatches())
	f.refuse(replacing(0, 0), "only 8 of the 9 records")

	f = newRedoing(t, 2, everyKind...).twoBatches()
	f.expire(0, 2)
	wantEqual(t, "removed", f.replace(replacing(2, 0)), "7, 7, 7")
	f.run()
	f.wantIDs(ids(0, 9)...)

	f.create("t", 2)
	f.events(0, 8)
	f.refuse(replacing(0, 0), "has been recreated")
	f.in.TolerateDataLoss = true
	f.run()
	f.refuse(replacing(0, 0), "no further than offset 6")
	wantEqual(t, "removed", f.replace(replacing(6, 0)), "2, 2, 2")
}

func TestTheRowsOfATruncatedLogStay(t *testing.T) {
	f := newRedoing(t, 1, "parquet")
	f.elect(0, 0)
	f.events(0, 5)
	f.run()
	f.elect(0, 3)
	f.events(0, 4)
	f.refuse(replacing(1), "truncated at offset 3")
	f.must(engine.Reset(t.Context(), f.query(), toOffsetOf(3)))
	f.run()
	f.refuse(replacing(1), "no further than offset 5")
}

func toOffsetOf(offset int64) engine.Target {
	return engine.Target{Offsets: replacing(offset).Offsets}
}

func TestNoRowOfAnotherWriterIsRemoved(t *testing.T) {
	f := newRedoing(t, 2, "sql").twoBatches()
	f.server.Exec("INSERT INTO t (id) VALUES (100)", "INSERT INTO t (id, kafka_topic, kafka_partition, kafka_offset) VALUES (101, 't', 0, 6), (102, 'u', 0, 1)")
	wantEqual(t, "removed", f.replace(replacing(0, 0)), "9")
	f.wantIDs(100, 101, 102)
	f.run()
	f.server.Exec("INSERT INTO t (id, kafka_topic, kafka_partition, kafka_offset) VALUES (103, 't', 0, 5)")
	f.refuse(replacing(4, 0), "1 row more with the job's offsets")
	f.stores()
	f.refuse(replacing(0, 0), "it has written 9, and there are 13")

	f = newRedoing(t, 2, everyKind...).twoBatches()
	f.Name, f.folder = "twin", "twin"
	f.run()
	f.kinds = everyKind[1:]
	f.refuse(replacing(4, 0), "job job has written rows there")
	f.kinds, f.Sinks = everyKind[:1], f.Sinks[:1]
	wantEqual(t, "removed from a folder, whose files say whose they are", f.replace(replacing(0, 0)), "9")
	f.wantIDs(ids(0, 9)...)
}

func TestRowsFromBeforeTheJobOrItsOffsetsAreNotVouchedFor(t *testing.T) {
	f := newRedoing(t, 1, "sql")
	f.events(0, 3)
	f.in.Source.(*memSource).from = 2
	f.run()
	f.server.Exec("INSERT INTO t (id, kafka_topic, kafka_partition, kafka_offset) VALUES (1, 't', 0, 1)")
	f.refuse(replacing(0), "began there at offset 2")
	f.server.Exec("UPDATE t SET kafka_offset = NULL WHERE id = 1")
	f.refuse(replacing(0), "began there at offset 2")
	f.server.Exec("DELETE FROM t WHERE id = 1")
	f.replace(replacing(0))
	f.run()
	f.wantIDs(0, 1, 2)
	f.wantVerified(audit.Offsets)

	f.server.Exec("UPDATE t SET kafka_offset = NULL WHERE id < 2")
	f.refuse(replacing(1), "2 rows without their offsets")
	wantEqual(t, "removed", f.replace(replacing(2)), "1")
}

func TestASinkThatCannotRemoveRowsRefuses(t *testing.T) {
	f := newFixture(t, 1)
	f.produce(0, 3)
	f.run()
	f.wantError(engine.Reset(t.Context(), f.query(), replacing(0)), "sink a", "cannot remove rows")
	f.wantError(engine.Reset(t.Context(), f.query(), engine.Target{Sinks: true, Replace: true}), "only a reset to offsets")
}

func TestAReplacedDedupDropsWhatItDroppedBefore(t *testing.T) {
	f := newRedoing(t, 2, "parquet")
	f.steps(transform.Step{Dedup: &transform.Dedup{Key: []string{"k"}, Window: transform.Window{Within: time.Hour}}})
	for _, key := range []int{1, 2, 1, 3} {
		f.event("t", 0, key, 0)
	}
	f.run()
	f.event("t", 1, 3, 1)
	f.run()
	// With offset 0 of partition 1 in the state, key 3 would lose its only row.
	f.refuse(replacing(2, 1), "a rebuilt dedup would take offset 0")
	f.refuse(withState(replacing(2, 0), engine.KeepState), "--state keep")
	wantEqual(t, "removed", f.replace(replacing(2, 0)), "1")
	f.run()
	f.wantIDs(0, 1, 3)
	f.wantVerified(audit.Offsets)
}

func TestAJoinAndAppendedWindowsAreReplacedOnlyWhole(t *testing.T) {
	for phrase, query := range map[string]string{
		"left record's offset": "SELECT a.id, a.kafka_offset FROM input a JOIN input b ON a.k = b.k",
		"have no offsets":      "SELECT min(id) AS id FROM input GROUP BY window(at, '2 seconds')",
	} {
		f := newRedoing(t, 1, everyKind...)
		f.steps(transform.Step{Derive: []transform.Column{{Name: "at", Expr: "timestamp_seconds(t)"}}},
			transform.Step{Watermark: &transform.Watermark{Column: "at"}}, transform.Step{Query: query})
		f.events(0, 7)
		f.run()
		before := f.column("sql", "id")
		f.refuse(replacing(3), phrase)
		wantEqual(t, "removed", f.replace(replacing(0)), fmt.Sprintf("%d, %[1]d, %[1]d", max(1, len(before))))
		f.run()
		f.wantIDs(before...)
		f.wantVerified(audit.Counts)
	}
}

func TestTotalsThatOverwriteThemselvesKeepTheirRows(t *testing.T) {
	for mode, phrase := range map[sink.OutputMode]string{sink.Update: "0 it is an upsert", sink.Complete: "0 its next batch"} {
		f := newRedoing(t, 1, "sql")
		f.table = sql.Config{Table: "t", Mode: sql.Upsert, Key: []string{"k"}}
		f.restart()
		f.configure(transform.Config{Steps: []transform.Step{{Query: countsByKey}}, Routes: []transform.Route{{OutputMode: mode}}})
		f.count(1, 2)
		f.count(1, 1)
		f.wantError(errors.New(f.replace(replacing(1))), phrase)
		f.run()
		f.server.Want("SELECT k, n FROM t ORDER BY k", "1|3", "2|1")
	}
}

func TestAnUpsertLosesTheRowsOfThoseOffsets(t *testing.T) {
	for _, sequence := range []string{"", "t"} {
		f := newRedoing(t, 1, "sql", "delta")
		f.table = sql.Config{Table: "t", Mode: sql.Upsert, Key: []string{"k"}, SequenceBy: sequence, DeleteField: "gone"}
		f.restart()
		f.derives("gone", "id = 3")
		for i, key := range []int{1, 2, 3, 2, 1} {
			f.event("t", 0, key, int64(i))
		}
		f.run()
		f.wantIDs(2, 4)
		wantEqual(t, "removed", f.replace(replacing(3)), "1, 1")
		f.run()
		f.wantIDs(2, 4)

		// The deleted key's sequence must not outlive a delete that was a mistake.
		f.derives("gone", "false")
		wantEqual(t, "removed", f.replace(replacing(0)), "2, 2")
		f.with("t", 0, func(p *memPartition) { p.records[3] = nil })
		f.run()
		f.wantIDs(1, 2, 4)

		f.steps(transform.Step{Derive: []transform.Column{{Name: "gone", Expr: "false"}}}, transform.Step{Drop: []string{"id"}})
		wantEqual(t, "sinks that keep a column", strings.Count(f.replace(replacing(0)), "does not write column id"), 2)
		f.table.Unchanged = "as it was"
		f.restart()
		f.wantError(errors.New(f.replace(replacing(0))), "0 it is an upsert", "leave out the values")
	}
}

func TestAnUpsertKeepsOthersRowsThatAreAsManyAsItsUpdates(t *testing.T) {
	for _, stored := range [][]string{nil, {"topic", "partition", "offset"}} {
		f := newRedoing(t, 1, "sql")
		f.table = sql.Config{Table: "t", Mode: sql.Upsert, Key: []string{"k"}}
		f.stores(stored...)
		f.restart()
		f.event("t", 0, 1, 0)
		f.event("t", 0, 1, 1)
		f.run()
		f.server.Exec("INSERT INTO t (id, k, t) VALUES (100, 100, 0)")
		f.wantError(errors.New(f.replace(replacing(0))), "0 it is an upsert", "another writer's", "until you delete it")
		f.run()
		f.wantIDs(1, 100)
	}
}

func TestABalancedJobsRowsAreReplaced(t *testing.T) {
	f := newRedoing(t, 2, everyKind...)
	f.folder, f.State, f.Trigger = "", nil, engine.Every(0)
	f.in.Source = sharedSource{f.in.Source.(*memSource), []int32{0, 1}}
	work := func(records int64) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		q := f.query()
		q.OnProgress = func(p engine.Progress) {
			if records -= p.Inputs[0].Records; records == 0 {
				stop()
			}
		}
		if _, err := engine.Run(ctx, q); !errors.Is(err, context.Canceled) {
			f.must(err)
		}
	}
	f.events(0, 4)
	f.events(1, 2)
	work(6)
	wantEqual(t, "removed", f.replace(replacing(3, 1)), "2, 2, 2")
	f.wantIDs(0, 1, 2, 4)
	work(2)
	f.wantIDs(ids(0, 6)...)
	f.wantVerified(audit.Offsets)
}

// A time relative to now leads to later offsets when the reset is repeated.
func TestAReplacementSurvivesAFaultAtEveryOperation(t *testing.T) { replaceThroughFaults(t, 0) }

// replaceThroughFaults gives the operations each kind of fault in turn, from the one with that index.
func replaceThroughFaults(t *testing.T, first int) {
	begun := newRedoing(t, 2, "parquet", "delta")
	begun.Workers, begun.lettered = 1, true
	begun.restart()
	begun.events(0, 4)
	begun.events(1, 2)
	begun.send("t", 1, 0, "bad")
	begun.run()
	faults := []faultfs.Fault{faultfs.Killed, faultfs.Refused, faultfs.ReplyLost}
	for n, fired := 0, true; fired; n += faultfs.Stride() {
		f, fault := begun.copied(), faults[(first+n)%len(faults)]
		move, err := engine.PlanReset(t.Context(), f.query(), replacing(3, 1))
		f.must(err)
		f.disk.FailAt(n, fault)
		err = move.Apply(t.Context())
		fired = f.disk.Heal()
		if fault == faultfs.Killed {
			f.disk.Crash()
		}
		if seen := f.column("parquet", "id"); len(slices.Compact(slices.Clone(seen))) != len(seen) {
			t.Fatalf("%s at %d: a reader sees %v", fault, n, seen)
		}
		f.restart()
		if err != nil {
			f.replace(replacing(4, 2))
		}
		f.run()
		f.wantIDs(ids(0, 6)...)
		wantEqual(t, "letters", len(f.column("letters", "offset")), 1)
		f.wantVerified(audit.Offsets)
	}
}

// copied gives the job a copy of its disk, and the same log.
func (f *redoing) copied() *redoing {
	twin := *f
	twin.flowing = &flowing{fixture: &fixture{T: f.T, memLog: f.memLog, Query: f.Query, in: f.in, disk: faultfs.New(), folder: f.folder}}
	twin.Logger, twin.OnProgress, twin.State = slog.New(slog.DiscardHandler), nil, nil
	for name, content := range f.disk.Files() {
		f.must(twin.onDisk(path.Dir(name)[len("/disk/"):]).Put(f.Context(), path.Base(name), content))
	}
	twin.restart()
	return &twin
}

func TestRandomResetsAndRunsLeaveEachRecordsRowsOnce(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			f := newRedoing(t, 3, everyKind...)
			f.lettered, f.in.MaxOffsetsPerTrigger = true, 9
			f.restart()
			// logs has each offset's id, or -1 for a marker and -2 for a bad record, and copies how many rows it has.
			var logs, copies [3][]int64
			for round := range 8 {
				for range 1 + random.IntN(8) {
					p, id := random.IntN(3), f.produced
					switch kind := random.IntN(8); {
					case kind == 0 && round > 0:
						f.skip(p, 1)
						id = -1
					case kind == 1 && round > 0:
						f.send("t", p, 0, "bad")
						id = -2
					default:
						f.events(p, 1)
					}
					logs[p] = append(logs[p], id)
				}
				// Where records make several rows, verify reads them again, and so needs the filter as it was.
				if round == 0 || random.IntN(4) > 0 {
					f.runFiltered([]int64{2 + random.Int64N(9), 5}[seed%2], 1+int64(seed%2), &logs, &copies)
				}
				to := make([]int64, 3)
				for p := range to {
					to[p] = random.Int64N(int64(len(logs[p]))+1) * min(1, random.Int64N(4))
					copies[p] = copies[p][:min(int(to[p]), len(copies[p]))]
				}
				for _, s := range f.Sinks {
					if m, ok := s.(sink.Maintainer); ok && random.IntN(3) == 0 {
						_, err := m.Maintain(t.Context(), sink.Maintenance{Job: f.Name, Apply: true, Memory: 8 << 20})
						f.must(err)
					}
				}
				f.replace(replacing(to...))
				f.wantModel(&logs, &copies)
				f.wantVerified(audit.Offsets)
			}
		})
	}
}

// runFiltered runs a job that drops the multiples of a number, and makes so many rows of each other record.
func (f *redoing) runFiltered(multiple, rows int64, logs, copies *[3][]int64) {
	f.steps(transform.Step{Filter: fmt.Sprintf("(id + 1) %% %d <> 0", multiple)},
		transform.Step{Query: fmt.Sprintf("SELECT *, explode(sequence(1, %d)) AS copy FROM input", rows)})
	f.run()
	for p, log := range logs {
		for _, id := range log[len(copies[p]):] {
			copies[p] = append(copies[p], rows*min(1, max(0, id+1)%multiple))
		}
	}
	f.wantModel(logs, copies)
}

func (f *redoing) wantModel(logs, copies *[3][]int64) {
	f.Helper()
	var want, letters []int64
	for p := range logs {
		for offset, n := range copies[p] {
			if want = append(want, slices.Repeat(logs[p][offset:offset+1], int(n))...); logs[p][offset] == -2 {
				letters = append(letters, int64(offset))
			}
		}
	}
	f.wantIDs(slices.Sorted(slices.Values(want))...)
	wantEqual(f.T, "letters", fmt.Sprint(f.column("letters", "offset")), fmt.Sprint(slices.Sorted(slices.Values(letters))))
}
