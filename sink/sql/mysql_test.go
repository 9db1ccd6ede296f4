//go:build integration

package sql_test

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/conn/sqldb/sqltest"
	"github.com/weir/weir/internal/testkit/testserver"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/sql"
)

func TestMySQLNeedsOnlyTheDocumentedPrivileges(t *testing.T) {
	t.Parallel()
	for kind, database := range map[string]func(testing.TB) string{sqltest.MySQL: testserver.MySQL, sqltest.MariaDB: testserver.MariaDB} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			admin := database(t)
			s := sqltest.At(t, kind, admin)
			const rows = "SELECT, INSERT, UPDATE, DELETE, CREATE TEMPORARY TABLES"
			for batch, privileges := range []string{rows + ", CREATE", rows} {
				s.URL = testserver.MySQLUser(t, admin, privileges)
				db := s.Open()
				j := sqltest.NewJob(t, changeSchema, s.Sink(db, following("t", "n")), s.Sink(db, sql.Config{Table: "u"}))
				j.Batch = int64(batch)
				s.Must(errors.Join(j.Check(), j.Write(`{"id":1,"n":1}`, `{"id":2,"n":1}`, `{"id":2,"n":2,"gone":true}`)))
			}
			s.Want("SELECT id, (SELECT count(*) FROM u) FROM t", "1|6")
		})
	}
}

// The settings are those of hosted servers.
func TestAMySQLThatRequiresPrimaryKeysTakesUpsertsAndExplainsAnAppend(t *testing.T) {
	t.Parallel()
	for kind, args := range map[string][]string{
		sqltest.MySQL:   {"--sql-require-primary-key=ON", "--gtid-mode=ON", "--enforce-gtid-consistency=ON"},
		sqltest.MariaDB: {"--innodb-force-primary-key=ON"},
	} {
		t.Run(kind, func(t *testing.T) {
			s, _ := sqltest.Private(t, kind, args...)
			s.Exec("CREATE TABLE t (id INT PRIMARY KEY CHECK (id > 0))")
			j := s.Job("id INT", upsertT)
			s.Must(errors.Join(j.Check(), j.Write(`{"id":1}`, `{"id":1}`), j.Write(`{"id":-1}`, `{"id":2}`)))
			s.Want("SELECT id FROM t ORDER BY id", "1", "2")

			j = s.Job(changeSchema, following("u", "n"))
			s.Must(errors.Join(j.Check(), j.Write(`{"id":1,"n":1}`, `{"id":2,"n":2,"gone":true}`)))
			s.Want("SELECT id FROM u", "1")

			j = s.Job("id INT, n INT", sql.Config{Table: "totals", Mode: sql.Upsert, Key: []string{"id"}})
			j.Mode = sink.Update
			s.Must(errors.Join(j.Write(`{"n":1}`), j.Write(`{"n":2}`)))
			s.Want("SELECT * FROM totals", "NULL|2")

			j = s.Job("id INT", sql.Config{Table: "v"})
			s.WantError(j.Check(), "primary_key on", "row_id BIGINT AUTO_INCREMENT PRIMARY KEY")
			s.Exec("CREATE TABLE v (row_id BIGINT AUTO_INCREMENT PRIMARY KEY, id INT)")
			s.Must(errors.Join(j.Check(), j.Write(`{"id":7}`)))
			s.Want("SELECT id FROM v", "7")

			if kind == sqltest.MySQL {
				s.Exec("SET GLOBAL sql_generate_invisible_primary_key = ON")
				j = s.Job("id INT", sql.Config{Table: "w"})
				s.Must(errors.Join(j.Check(), j.Write(`{"id":8}`)))
				s.Want("SELECT * FROM w", "8")

				s.Exec("SET GLOBAL max_error_count = 0")
				s.WantError(s.Job("id INT", appendT).Check(), "max_error_count of 0", "raise it")
			}
		})
	}
}

func TestMySQLChecksACertificateAsItsModeSays(t *testing.T) {
	t.Parallel()
	s, _ := sqltest.Private(t, sqltest.MySQL)
	// The server has made its own authority, and certificates that name no host.
	data := s.Rows("SELECT @@datadir")[0]
	signer, stranger := filepath.Join(data, "ca.pem"), filepath.Join(data, "client-cert.pem")
	_, err := os.Stat(stranger)
	s.Must(err)
	address := s.URL
	for options, want := range map[string]string{
		"sslMode=REQUIRED": "",
		"sslMode=VERIFY_CA&sslCa=" + url.QueryEscape(signer):       "",
		"ssl-mode=VERIFY_CA&sslca=" + url.QueryEscape(signer):      "",
		"sslMode=VERIFY_CA&sslCa=" + url.QueryEscape(stranger):     "unknown authority",
		"sslMode=VERIFY_IDENTITY&sslCa=" + url.QueryEscape(signer): "127.0.0.1",
		"sslCa=" + url.QueryEscape(signer):                         "127.0.0.1",
		"sslMode=VERIFY_CA":                                        "certificate",
	} {
		s.URL = address + "?" + options
		switch err := s.Job("id INT", appendT).Check(); {
		case want == "" && err == nil:
		case want == "", err == nil, !strings.Contains(err.Error(), want), errors.Is(err, sink.ErrTransient):
			t.Errorf("%s: got %v, want %q", options, err, want)
		}
	}
}

func TestAJobStopsAfterAProcedureHasCommittedItsBatch(t *testing.T) {
	t.Parallel()
	s := sqltest.New(t, sqltest.MySQL)
	s.Exec("CREATE TABLE totals (n BIGINT)", "INSERT INTO totals VALUES (0)", "CREATE PROCEDURE publish() COMMIT")
	p := newPipeline(s, s.URL, `
sinks: [{sql: {connection: dw, table: t, mode: upsert, key: [id]}}]
postActions:
  - {connection: dw, when: batch, call: publish, ignoreError: true}
  - {connection: dw, when: batch, sql: "UPDATE totals SET n = n + :rows"}`)
	p.produce(900)
	r := p.start()
	if r.exitCode() != 1 || !strings.Contains(r.stderr.String(), "transactional: false") {
		t.Fatalf("exit code %d\n%s", r.ProcessState.ExitCode(), &r.stderr)
	}
	s.Want("SELECT count(*), (SELECT n FROM totals), (SELECT sum(next_offset) FROM weir_positions) FROM t", "300|300|300")

	s.Exec("DROP PROCEDURE publish", "CREATE PROCEDURE publish() DO 0")
	p.finish(p.start())
	p.wantOnce("t", 0)
	s.Want("SELECT n FROM totals", "900")
}

func TestNumbersInMySQLsJSONArriveWhole(t *testing.T) {
	t.Parallel()
	s := sqltest.New(t, sqltest.MySQL)
	const wide = "12345678901234567890.123456789"
	checkValues(s, []valueCase{
		{"STRUCT<a: DECIMAL(38,9), b: STRING, c: BOOLEAN>", "", `{"a":` + wide + `,"b":"é😀'\\\"\n","c":true}`, `{"a": ` + wide + `, "b": "é😀'\\\"\n", "c": true}`},
		{"STRING", "JSON", `" [18446744073709551616, {}, null, \"\", 1E-7] "`, `[18446744073709551616, {}, null, "", 0.0000001]`},
		{"STRING", "JSON", `"` + wide + `"`, wide},
		{"STRING", "JSON", `"[` + wide + `e5]"`, "!rounding"},
		{"STRING", "JSON", `"[1e-999]"`, "!rounding"},
		{"STRING", "JSON", `"[` + wide + `"`, "!Invalid JSON"},
		{"STRING", "JSON", `"` + strings.Repeat("[", 200) + wide + strings.Repeat("]", 200) + `"`, "!depth"},
	})

	random := rand.New(rand.NewPCG(13, 14))
	sent := make([]float64, 2000)
	for i := range sent {
		sent[i] = random.NormFloat64() * math.Pow10(random.IntN(60)-30)
	}
	record, err := json.Marshal(map[string]any{"v": sent})
	s.Must(err)
	s.Must(s.Job("v ARRAY<DOUBLE>", appendT).Write(string(record)))
	var stored []float64
	s.Must(json.Unmarshal([]byte(s.Rows("SELECT v FROM t")[0]), &stored))
	if !slices.Equal(stored, sent) {
		t.Fatal("some doubles have changed")
	}
}

func TestATableThatIsBeingRebuiltIsNotTakenForDropped(t *testing.T) {
	t.Parallel()
	onMySQL(t, func(s *server) {
		j := s.Job("id INT", appendT)
		s.Must(j.Write(`{"id":1}`))
		done := make(chan error, 1)
		go func() {
			var err error
			for i := 0; i < 40 && err == nil; i++ {
				_, err = s.Direct.Exec("ALTER TABLE t FORCE, ALGORITHM=COPY")
			}
			done <- err
		}()
		for len(done) == 0 && !s.Failed() {
			txn, err := j.Sinks[0].Begin(s.Context(), j.Next())
			if err == nil {
				_, err = txn.NewWriter(s.Context(), 0)
				err = errors.Join(err, txn.Abort(s.Context()))
			}
			if err != nil && !errors.Is(err, sink.ErrTransient) {
				s.Error(err)
			}
		}
		s.Must(errors.Join(<-done, j.Write(`{"id":2}`)))
	})
}
