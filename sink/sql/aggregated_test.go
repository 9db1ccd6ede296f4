package sql_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/conn/sqldb/sqltest"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/sql"
)

func TestARefusedUpdateIsFoundAndItsGroupCanBeDeleted(t *testing.T) {
	sqltest.Each(t, func(s *sqltest.Server) {
		s.Exec("CREATE TABLE t (k BIGINT PRIMARY KEY, n BIGINT NOT NULL CHECK (n < 100))")
		j := s.Job("k BIGINT, n BIGINT", sql.Config{Table: "t", Mode: sql.Upsert, Key: []string{"k"}})
		j.Mode = sink.Update
		s.Must(j.Write(`{"k":1,"n":1}`, `{"k":2,"n":2}`, `{"k":3,"n":3}`))
		s.Must(j.Deliver(
			sqltest.Chunk{Records: []string{`{"k":1,"n":10}`, `{"k":2,"n":200}`, `{"k":null,"n":5}`, `{"k":4,"n":4}`, `{"k":5,"n":500}`}},
			sqltest.Chunk{Offset: 10, Delete: true, Records: []string{`{"k":2,"n":200}`, `{"k":null,"n":5}`}},
			sqltest.Chunk{Offset: 20, Worker: 1, Delete: true, Records: []string{`{"k":3,"n":null}`}},
		))
		s.Want("SELECT k, n FROM t ORDER BY k", "1|10", "4|4")
		if len(j.Refused) != 3 || j.Refused["0/1"] == "" || j.Refused["0/4"] == "" || !strings.Contains(j.Refused["0/2"], "column k: the group's key is null") {
			s.Fatalf("refused %q, want the second, third and fifth rows", j.Refused)
		}
	})
}

func TestACompleteTableIsReplacedWithoutTheRowsThatItRefuses(t *testing.T) {
	sqltest.Each(t, func(s *sqltest.Server) {
		s.Exec("CREATE TABLE t (k BIGINT UNIQUE, n BIGINT CHECK (n < 100))")
		j := s.Job("k BIGINT, n BIGINT", sql.Config{Table: "t"})
		j.Mode = sink.Complete
		s.Must(j.Write(`{"k":1,"n":1}`, `{"k":2,"n":2}`))
		s.Must(j.Write(`{"k":1,"n":10}`, `{"k":2,"n":200}`, `{"k":null,"n":20}`))
		s.Want("SELECT k, n FROM t ORDER BY n", "1|10", "NULL|20")
		if len(j.Refused) != 1 || j.Refused["0/1"] == "" {
			s.Fatalf("refused %q, want the second row", j.Refused)
		}
	})
}

func TestAnAggregatedRowThatBreaksADeferredKeyIsRefused(t *testing.T) {
	sqltest.Each(t, func(s *sqltest.Server) {
		s.Exec("CREATE TABLE p (k BIGINT PRIMARY KEY)", "INSERT INTO p VALUES (1), (3)",
			"CREATE TABLE t (k BIGINT REFERENCES p (k) DEFERRABLE INITIALLY DEFERRED, n BIGINT)")
		j := s.Job("k BIGINT, n BIGINT", sql.Config{Table: "t"})
		j.Mode = sink.Append
		s.Must(j.Write(`{"k":1,"n":1}`, `{"k":2,"n":2}`, `{"k":3,"n":3}`))
		s.Want("SELECT k FROM t ORDER BY k", "1", "3")
		if len(j.Refused) != 1 || !strings.Contains(j.Refused["0/1"], "foreign key") {
			s.Fatalf("refused %q, want the second row", j.Refused)
		}
	}, sqltest.Postgres, sqltest.SQLite)
}

func TestGroupsAreNotUpsertedUnderAKeyThatTakesTwoForOne(t *testing.T) {
	sqltest.Each(t, func(s *sqltest.Server) {
		if !s.SpeaksMySQL() && s.Kind != sqltest.SQLite {
			s.Exec("CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
		}
		loose := s.Pick("TEXT COLLATE any_case", "VARCHAR(9) COLLATE utf8mb4_general_ci", "TEXT COLLATE NOCASE")
		s.Exec("CREATE TABLE t (k "+loose+" PRIMARY KEY, n BIGINT)", "CREATE TABLE numbers (k "+loose+" PRIMARY KEY, n BIGINT)")
		job := func(table, keyType string) *sqltest.Job {
			j := s.Job("k "+keyType+", n BIGINT", sql.Config{Table: table, Mode: sql.Upsert, Key: []string{"k"}})
			j.Mode = sink.Update
			return j
		}
		groups := []string{`{"k":"e","n":1}`, `{"k":"E","n":2}`, `{"k":"e ","n":3}`}
		checker := s.Sink(s.Open(), sql.Config{Table: "t", Mode: sql.Upsert, Key: []string{"k"}}).(sink.GroupChecker)
		s.WantError(checker.CheckGroups(s.Context(), arrow.NewSchema([]arrow.Field{{Name: "k", Type: arrow.BinaryTypes.String}}, nil)), "column k")
		s.WantError(job("t", "STRING").Write(groups...), "column k", "overwrite each other")
		s.Want("SELECT count(*) FROM t", "0")
		s.Must(job("numbers", "BIGINT").Write(`{"k":1,"n":1}`))
		s.Must(job("created", "STRING").Write(groups...))
		s.Want("SELECT n FROM created ORDER BY n", "1", "2", "3")
	})
}

func TestAKeyWithNullsHasOneRow(t *testing.T) {
	sqltest.Each(t, func(s *sqltest.Server) {
		// The check makes the third batch go step by step.
		s.Exec("CREATE TABLE own (a BIGINT, b BIGINT, n BIGINT CHECK (n < 100), note VARCHAR(9), UNIQUE (a, b))")
		for _, table := range []string{"created", "own"} {
			j := s.Job("a BIGINT, b BIGINT, n BIGINT", sql.Config{Table: table, Mode: sql.Upsert, Key: []string{"a", "b"}})
			j.Mode = sink.Update
			rows := "SELECT a, b, n FROM " + table + " ORDER BY n"
			s.Must(j.Write(`{"a":1,"b":1,"n":1}`, `{"a":1,"n":2}`, `{"b":1,"n":3}`, `{"n":4}`, `{"a":2,"n":5}`))
			if table == "own" {
				s.Exec("UPDATE own SET note = 'kept'")
			}
			s.Must(j.Write(`{"a":1,"n":12}`, `{"n":14}`, `{"b":2,"n":16}`))
			s.Want(rows, "1|1|1", "NULL|1|3", "2|NULL|5", "1|NULL|12", "NULL|NULL|14", "NULL|2|16")
			if table == "own" {
				s.Must(j.Write(`{"a":1,"n":200}`, `{"b":1,"n":13}`))
				s.Want("SELECT n, note FROM own WHERE n IN (12, 13) ORDER BY n", "12|kept", "13|kept")
			}
			s.Must(j.Deliver(
				sqltest.Chunk{Records: []string{`{"b":1,"n":23}`}},
				sqltest.Chunk{Offset: 10, Worker: 1, Delete: true, Records: []string{`{"a":1}`, `{}`, `{"b":7}`}},
			))
			s.Want(rows, "1|1|1", "2|NULL|5", "NULL|2|16", "NULL|1|23")
		}
	})
}

func TestAKeyWithNullsIsReplacedInCompleteMode(t *testing.T) {
	sqltest.Each(t, func(s *sqltest.Server) {
		j := s.Job("k STRING", sql.Config{Table: "t", Mode: sql.Upsert, Key: []string{"k"}})
		j.Mode = sink.Complete
		s.Must(j.Write(`{"k":"a"}`, `{}`))
		s.Must(j.Write(`{"k":""}`, `{}`))
		s.Want("SELECT count(*), count(k) FROM t", "2|1")
	})
}

func TestAKeyWithNullsFollowsItsSequenceAndKeepsValues(t *testing.T) {
	sqltest.Each(t, func(s *sqltest.Server) {
		j := s.Job("k STRING, n BIGINT, v STRING, gone BOOLEAN",
			sql.Config{Table: "t", Mode: sql.Upsert, Key: []string{"k"}, SequenceBy: "n", DeleteField: "gone", Unchanged: "same"})
		j.Mode = sink.Update
		s.Must(j.Write(`{"n":2,"v":"x"}`, `{"n":1,"v":"older"}`))
		s.Must(j.Write(`{"n":1,"v":"older"}`))
		s.Must(j.Write(`{"n":3,"v":"same"}`))
		s.Want("SELECT k, n, v FROM t", "NULL|3|x")
		s.Must(j.Write(`{"n":5,"gone":true}`))
		s.Must(j.Write(`{"n":4,"v":"older"}`))
		s.Want("SELECT count(*) FROM t", "0")
		s.Must(j.Write(`{"n":6,"v":"y"}`))
		s.Want("SELECT k, n, v FROM t", "NULL|6|y")
	})
}
