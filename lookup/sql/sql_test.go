package sql_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/conn/sqldb/sqltest"
	"github.com/weir/weir/lookup"
	"github.com/weir/weir/lookup/internal/lookuptest"
	"github.com/weir/weir/lookup/sql"
	"github.com/weir/weir/sink"
	database "github.com/weir/weir/sink/sql"
)

func open(s *sqltest.Server, c sql.Config) (lookup.Table, error) {
	db, err := database.Open(s.URL)
	s.Must(err)
	s.Cleanup(func() { s.Must(db.Close()) })
	return sql.Open(s.Context(), db, c)
}

func want(s *sqltest.Server, c sql.Config, want string) {
	s.Helper()
	lookuptest.Want(s, lookuptest.Describe(s)(open(s, c)), want)
}

// Each line has a column's type, a value, its type in Spark, and that value as show prints it.
const (
	sharedTypes = `
		boolean ; true ; BOOLEAN ; true
		bigint ; -9223372036854775807 ; BIGINT ; -9223372036854775807
		double precision ; 0.1234567890123456 ; DOUBLE ; 0.1234567890123456
		decimal(12,2) ; 1234.5 ; DECIMAL(12,2) ; 1234.50
		varchar(9) ; 'größe' ; STRING ; größe
		text ; '' ; STRING ;
		json ; '[1]' ; STRING ; [1]
		date ; '2026-01-02' ; DATE ; 2026-01-02`
	postgresTypes = `
		smallint ; 1 ; SMALLINT ; 1
		integer ; 1 ; INT ; 1
		real ; 0.1 ; FLOAT ; 0.1
		float8 ; '-Infinity' ; DOUBLE ; -Inf
		numeric ; 2.0/3 ; DECIMAL(38,18) ; 0.666666666666666667
		numeric(50,20) ; 1.5 ; DECIMAL(38,8) ; 1.50000000
		char(3) ; 'abc' ; STRING ; abc
		bytea ; '\x00ff' ; BINARY ; [00 FF]
		bit(1) ; B'1' ; BOOLEAN ; true
		timestamp ; '2026-01-02 03:04:05.678901' ; TIMESTAMP ; 2026-01-02 03:04:05.678901
		timestamptz ; '2026-01-02 03:04:05+05:30' ; TIMESTAMP ; 2026-01-01 21:34:05
		timestamptz ; 'infinity' ; TIMESTAMP ; 9999-12-31 23:59:59.999
		date ; '-infinity' ; DATE ; 0001-01-01
		timetz ; '03:04:05+01' ; TIMESTAMP ; 1970-01-01 02:04:05
		interval ; '1 day' ; STRING ; 1 day
		uuid ; 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11' ; STRING ; a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11
		inet ; '10.0.0.1' ; STRING ; 10.0.0.1
		jsonb ; '{"a":1}' ; STRING ; {"a": 1}
		information_schema.cardinal_number ; 5 ; INT ; 5
		int[] ; '{1,NULL}' ; ARRAY<INT> ; [1, NULL]
		text[] ; '{"a,b","NULL",""}' ; ARRAY<STRING> ; [a,b, NULL, ]
		numeric(4,1)[] ; '{}' ; ARRAY<DECIMAL(4,1)> ; []`
	mysqlTypes = `
		tinyint ; -5 ; TINYINT ; -5
		tinyint unsigned ; 255 ; SMALLINT ; 255
		smallint unsigned ; 65535 ; INT ; 65535
		mediumint ; 1 ; INT ; 1
		int unsigned ; 4294967295 ; BIGINT ; 4294967295
		bigint unsigned ; 18446744073709551615 ; DECIMAL(20,0) ; 18446744073709551615
		decimal(5,2) unsigned ; 999.99 ; DECIMAL(5,2) ; 999.99
		decimal(9) ; 1 ; DECIMAL(9,0) ; 1
		float ; 1234.5677 ; FLOAT ; 1234.5677
		bit(1) ; 1 ; BOOLEAN ; true
		bit(9) ; 257 ; BINARY ; [01 01]
		blob ; x'00ff' ; BINARY ; [00 FF]
		varchar(3) collate utf8mb4_bin ; 'a' ; STRING ; a
		enum('a','b') ; 'b' ; STRING ; b
		year ; 2026 ; DATE ; 2026-01-01
		date ; '0000-00-00' ; DATE ; NULL
		time ; '00:00:00' ; TIMESTAMP ; 1970-01-01 00:00:00
		datetime(6) ; '2026-01-02 03:04:05.678901' ; TIMESTAMP ; 2026-01-02 03:04:05.678901`
	sqliteTypes = `
		integer ; 5000000000 ; BIGINT ; 5000000000
		blob ; x'00ff' ; BINARY ; [00 FF]
		blob ; x'' ; BINARY ; []
		datetime ; '2026-01-02T03:04:05+01:00' ; TIMESTAMP ; 2026-01-02 02:04:05
		 ; 1.5 ; DOUBLE ; 1.5`
)

func TestColumnsHaveTheTypesThatSparkGivesThem(t *testing.T) {
	sqltest.Each(t, func(s *sqltest.Server) {
		definitions, values, fields, shown, nulls := "n bigint primary key", "1", "n BIGINT", "1", "2"
		for i, line := range strings.Split(sharedTypes+s.Pick(postgresTypes, mysqlTypes, sqliteTypes), "\n")[1:] {
			part := strings.Split(strings.TrimLeft(line, "\t")+" ", " ; ")
			definitions, values = fmt.Sprintf("%s, c%d %s", definitions, i, part[0]), values+", "+part[1]
			fields, shown, nulls = fmt.Sprintf("%s, c%d %s", fields, i, part[2]), shown+"|"+strings.TrimSuffix(part[3], " "), nulls+"|NULL"
		}
		s.Exec("CREATE TABLE things ("+definitions+")", "INSERT INTO things (n) VALUES (2)")
		s.Exec(s.Pick("INSERT", "INSERT IGNORE", "INSERT") + " INTO things VALUES (" + values + ")")
		want(s, sql.Config{Table: "things"}, fields+": "+shown+" / "+nulls)
		want(s, sql.Config{Query: "SELECT * FROM things WHERE n = 1"}, fields+": "+shown)
	})
}

func TestAQueryOrASchemaChoosesTheRowsAndTheColumns(t *testing.T) {
	sqltest.Each(t, func(s *sqltest.Server) {
		s.Exec("CREATE TABLE codes (id bigint, code varchar(9))", "INSERT INTO codes VALUES (3, 'x'), (2, '007'), (1, 'o''; --')",
			"CREATE VIEW all_codes AS SELECT * FROM codes")
		want(s, sql.Config{Table: "all_codes"}, "id BIGINT, code STRING: 1|o'; -- / 2|007 / 3|x")
		params := func(string) (string, bool) { return "o'; --", true }
		want(s, sql.Config{Query: "-- some\nSELECT count(*) AS n FROM codes WHERE code <> :CODE; -- of them", Params: params}, "n BIGINT: 2")
		want(s, sql.Config{Table: "codes", Schema: "ID STRING"}, "ID STRING: 1 / 2 / 3")
		want(s, sql.Config{Table: "codes", Schema: "code INT"}, "error: is not a valid INT")
		want(s, sql.Config{Table: "codes", Schema: "name STRING"}, "error: it has no column name, only id, code")
		want(s, sql.Config{Table: "codes; DROP TABLE codes"}, "error: there is no table")
		want(s, sql.Config{Query: "DELETE FROM codes"}, "error: must be one SELECT")
		want(s, sql.Config{Query: "SELECT :A"}, "error: parameter :A has no value")
		want(s, sql.Config{Query: "SELECT * FROM nothing_here"}, "error: nothing_here")
	})
}

func TestATableThatChangesNeverGivesWrongRows(t *testing.T) {
	sqltest.Each(t, func(s *sqltest.Server) {
		s.Exec("CREATE TABLE people (id bigint, name text, unused text)", "INSERT INTO people VALUES (1, 'a', '')")
		table, err := open(s, sql.Config{Table: "people"})
		s.Must(err)
		s.Exec("ALTER TABLE people DROP COLUMN unused", "ALTER TABLE people ADD COLUMN more text", "UPDATE people SET name = 'b'")
		if rows, err := lookuptest.Rows(s, table, 0, 1); rows != "1|b" || lookuptest.Count(s, table) != 1 {
			s.Errorf("the columns that stay have %q, with %v", rows, err)
		}
		lookuptest.WantFailure(s, table, "column unused is gone", false)
		s.Exec("DROP TABLE people")
		lookuptest.WantFailure(s, table, "there is no table", true)
		s.Exec("CREATE TABLE people (id text, name text, unused text)")
		lookuptest.WantFailure(s, table, "was BIGINT, and is now STRING", false)
	})
}

// large has 100,000 rows of 300 bytes, which no buffer on the way holds.
func large(s *sqltest.Server) lookup.Table {
	s.Exec("CREATE TABLE digits (d int)", "INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)")
	table, err := open(s, sql.Config{Query: fmt.Sprintf("SELECT %s AS pad FROM digits a, digits b, digits c, digits d, digits e",
		s.Pick("to_json(repeat('x', 300))", "JSON_ARRAY(repeat('x', 300), a.d)", "hex(zeroblob(150))"))})
	s.Must(err)
	return table
}

func TestAReadThatIsGivenUpLeavesTheDatabaseUsable(t *testing.T) {
	sqltest.Each(t, func(s *sqltest.Server) {
		s.Exec("CREATE TABLE digits (d int)", "INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)")
		table, err := open(s, sql.Config{Query: "SELECT a.d FROM digits a, digits b, digits c, digits d, digits e"})
		s.Must(err)
		full := errors.New("the disk is full")
		if err := table.Read(s.Context(), []int{0}, func(arrow.Record) error { return full }); !errors.Is(err, full) || errors.Is(err, sink.ErrTransient) {
			s.Errorf("got %v", err)
		}
		if rows := lookuptest.Count(s, table); rows != 100_000 {
			s.Errorf("the next read has %d rows", rows)
		}
	})
}

func TestAConnectionThatIsCutHalfWayIsRetried(t *testing.T) {
	sqltest.Each(t, func(s *sqltest.Server) {
		cut := false
		err := large(s).Read(s.Context(), []int{0}, func(arrow.Record) error {
			if !cut && s.SpeaksMySQL() {
				s.Exec("KILL " + s.Rows("SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID() AND info LIKE '%weir_query%'")[0])
			} else if !cut {
				s.Exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'weir'")
			}
			cut = true
			return nil
		})
		if !errors.Is(err, sink.ErrTransient) {
			s.Errorf("got %v", err)
		}
	}, sqltest.Postgres, sqltest.MySQL, sqltest.MariaDB)
}
