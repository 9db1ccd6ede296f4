package sql_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/conn/sqldb"
	"github.com/weir/weir/internal/conn/sqldb/sqltest"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/sinktest"
	"github.com/weir/weir/sink/sql"
)

type (
	server = sqltest.Server
	chunk  = sqltest.Chunk
)

var appendT = sql.Config{Table: "t"}

func receipt(s *server, j *sqltest.Job) *sink.Receipt {
	s.Helper()
	r, err := j.Sinks[0].Receipt(s.Context(), j.Name)
	s.Must(err)
	return r
}

func TestSinkContract(t *testing.T) {
	for _, kind := range sqltest.Kinds {
		t.Run(kind, func(t *testing.T) {
			sinktest.Run(t, func(t *testing.T) sinktest.Target {
				s := sqltest.New(t, kind)
				return sinktest.Target{
					Open: func() sink.Sink { return s.Sink(s.Open(), appendT) },
					OpenUpsert: func() sink.Sink {
						return s.Sink(s.Open(), sql.Config{Table: "t", Mode: sql.Upsert, Key: []string{"id"}})
					},
					OpenChanges: func(u sink.Upsert) sink.Sink {
						return s.Sink(s.Open(), sql.Config{
							Table: "t", Mode: sql.Upsert, Key: u.Key, SequenceBy: u.SequenceBy, DeleteField: u.DeleteField, Unchanged: u.Unchanged,
						})
					},
					Rows: func() []string { return s.Rows("SELECT id, n, name, doc FROM t") },
					IDs: func() (ids []int64) {
						if !s.Has("t") {
							return nil
						}
						for _, row := range s.Rows("SELECT id FROM t") {
							id, err := strconv.ParseInt(row, 10, 64)
							s.Must(err)
							ids = append(ids, id)
						}
						return ids
					},
				}
			})
		})
	}
}

func TestSinksOfOneDatabaseCommitTogetherOrNotAtAll(t *testing.T) {
	sqltest.Each(t, func(s *server) {
		db := s.Open()
		j := sqltest.NewJob(s.TB, "id INT", s.Sink(db, appendT), s.Sink(db, sql.Config{Table: "u", Mode: sql.Upsert, Key: []string{"id"}}))
		s.Must(j.Deliver(chunk{Records: []string{`{"id":1}`}}, chunk{Offset: 1, Records: []string{`{"id":1}`}}))

		first, err := j.Sinks[0].Begin(s.Context(), j.Next())
		s.Must(err)
		second, err := j.Sinks[1].Begin(s.Context(), j.Next())
		s.Must(err)
		w, err := first.NewWriter(s.Context(), 0)
		s.Must(err)
		_, err = w.Write(s.Context(), j.Rows(chunk{Records: []string{`{"id":2}`}}))
		s.Must(err)
		s.Must(first.Commit(s.Context(), sink.Outcome{}, nil))
		s.Must(second.Abort(s.Context()))

		s.Want("SELECT (SELECT count(*) FROM t), (SELECT count(*) FROM u), (SELECT max(batch_id) FROM weir_positions)", "2|1|0")
		s.Must(j.Write(`{"id":2}`))
		s.Want("SELECT (SELECT count(*) FROM t), (SELECT count(*) FROM u)", "3|2")
	})
}

func TestTwoSinksCannotShareATable(t *testing.T) {
	sqltest.Each(t, func(s *server) {
		db := s.Open()
		j := sqltest.NewJob(s.TB, "id INT", s.Sink(db, appendT), s.Sink(db, sql.Config{Table: `"t"`}))
		s.WantError(j.Write(`{"id":1}`), "two sinks")
	})
}

func TestPositionsAreReadableAndOnlyMovedOnesAreRewritten(t *testing.T) {
	sqltest.Each(t, func(s *server) {
		j := s.Job("id INT", appendT)
		s.Must(j.Write())
		b := j.Next()
		b.Moves[1].To = b.Moves[1].From
		b.Moves = b.Moves[:2]
		txn, err := j.Sinks[0].Begin(s.Context(), b)
		s.Must(err)
		s.Must(txn.Commit(s.Context(), sink.Outcome{}, nil))
		s.Want("SELECT target, job, source, topic, topic_partition, next_offset, batch_id FROM weir_positions WHERE topic <> '' ORDER BY 5",
			"t|job|in|t|0|2000000|1", "t|job|in|t|1|1000000|0", "t|job|in|t|2|1000000|0")

		s.Exec("UPDATE weir_positions SET version = 3")
		_, err = j.Sinks[0].Receipt(s.Context(), j.Name)
		s.WantError(err, "format version 3", "upgrade")
	})
}

func TestManyPartitionsFitInOneReceipt(t *testing.T) {
	sqltest.Each(t, func(s *server) {
		j := s.Job("id INT", appendT)
		b := j.Next()
		for i := len(b.Moves); i < 6000; i++ {
			b.Moves = append(b.Moves, b.Moves[0])
			b.Moves[i].Key.Partition.Index = int32(i)
		}
		txn, err := j.Sinks[0].Begin(s.Context(), b)
		s.Must(err)
		s.Must(txn.Commit(s.Context(), sink.Outcome{}, nil))
		if n := len(receipt(s, j).Positions); n != 6000 {
			s.Fatalf("the receipt has %d positions", n)
		}
	})
}

func TestADroppedTableHasNoReceiptForAnyJob(t *testing.T) {
	sqltest.Each(t, func(s *server) {
		j, other := s.Job("id INT", appendT), s.Job("id INT", appendT)
		other.Name = "other"
		s.Must(errors.Join(j.Write(`{"id":1}`), j.Write(`{"id":2}`), other.Write(`{"id":3}`)))
		s.Exec("DROP TABLE t")
		if r := receipt(s, j); r != nil {
			s.Fatalf("a dropped table has the receipt %+v", r)
		}
		s.WantError(j.Write(`{"id":4}`), "was dropped")

		j.Batch = 0
		s.Must(j.Write(`{"id":1}`))
		if mine, theirs := receipt(s, j), receipt(s, other); mine.Rows != 1 || theirs != nil {
			s.Fatalf("after a fresh start the receipts are %+v and %+v", mine, theirs)
		}
	})
}

func TestAStuckCopyIsNamedAndNotWaitedForForEver(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(s *server) {
		zombie := s.Job("id INT", appendT)
		held, err := zombie.Sinks[0].Begin(s.Context(), zombie.Next())
		s.Must(err)

		var log bytes.Buffer
		db := s.Open()
		(*sqldb.DB)(db).SetLockWait(2500 * time.Millisecond)
		j := sqltest.NewJob(s.TB, "id INT", s.Sink(db, sql.Config{Table: "t", Logger: slog.New(slog.NewTextHandler(&log, nil))}))
		err = j.Attempt()
		s.WantError(err, "stuck copy", s.Pick("pid ", "connection with id ", "another connection"))
		if !errors.Is(err, sink.ErrTransient) || !strings.Contains(log.String(), "waiting for") {
			s.Fatalf("got %v, and the log %q", err, &log)
		}

		s.Must(held.Commit(s.Context(), sink.Outcome{}, nil))
		if err := j.Attempt(); !errors.Is(err, sink.ErrFenced) {
			s.Fatalf("after the other copy's commit: %v", err)
		}
	})
}

func TestJobsThatRaceToCreateOneTableAllSucceed(t *testing.T) {
	sqltest.Each(t, func(s *server) {
		errs := make(chan error)
		for i := range 4 {
			j := s.Job("id INT", appendT)
			j.Name = fmt.Sprint("job ", i)
			go func() { errs <- j.Write(`{"id":1}`) }()
		}
		s.Must(errors.Join(<-errs, <-errs, <-errs, <-errs))
		s.Want("SELECT count(*) FROM t", "4")
	})
}

func TestCheckAndReceiptWriteNothing(t *testing.T) {
	sqltest.Each(t, func(s *server) {
		j := s.Job("id INT", appendT)
		s.Must(j.Check())
		if _, err := os.Stat(strings.TrimPrefix(s.URL, "sqlite:")); receipt(s, j) != nil || err == nil || s.Has("t") || s.Has("weir_positions") {
			s.Fatal("something was created")
		}
	})
}

func TestSQLiteFollowsAFileThatWasDeleted(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a new", "fol%der")
	s := &server{TB: t, URL: "sqlite:" + filepath.Join(dir, "é #1.db")}
	j := s.Job("id INT", appendT)
	s.Must(errors.Join(j.Write(`{"id":1}`), j.Write(`{"id":2}`)))
	s.Must(os.RemoveAll(dir))
	if err := j.Write(`{"id":3}`); !errors.Is(err, sink.ErrFenced) {
		t.Fatalf("a batch for a deleted file got %v", err)
	}
}

func TestConfigMistakesAreAllReported(t *testing.T) {
	s := sqltest.New(t, sqltest.SQLite)
	for want, c := range map[string]sql.Config{
		"cannot be a name;needs a key":    {Mode: sql.Upsert},
		"keeps its positions":             {Table: "Weir_Positions"},
		"no effect on an append":          {Table: "t", Key: []string{"a"}},
		`"a" twice;part of the key`:       {Table: "t", Mode: sql.Upsert, Key: []string{"a", "a"}, SequenceBy: "a"},
		`column "c" twice;both a field ;`: {Table: "t", Mapping: []sql.Mapping{{Field: "a", Column: "c"}, {Field: "b", Column: "c"}, {}}},
	} {
		_, err := sql.New(s.Open(), c)
		s.WantError(err, strings.Split(want, ";")...)
	}
}
