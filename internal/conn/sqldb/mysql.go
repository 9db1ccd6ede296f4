package sqldb

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	mysqldriver "github.com/go-sql-driver/mysql"

	"github.com/weir/weir/internal/conn/sqldb/script"
)

// mysql speaks to MySQL and to MariaDB.
type mysql struct {
	// These describe the server of the latest session.
	mariaDB, foldsTables atomic.Bool
	// requiresKey says that it creates no table without a primary key.
	requiresKey atomic.Bool
	// strictXA says that it allows no temporary table in an XA transaction.
	strictXA atomic.Bool
}

func (*mysql) Syntax() script.Dialect   { return script.MySQL }
func (*mysql) Quote(name string) string { return quoteWith("`", name) }
func (*mysql) Placeholder(int) string   { return "?" }
func (*mysql) Time(t time.Time) string  { return t.UTC().Format(sqlTime) }

const sqlTime = "2006-01-02 15:04:05.000000"

func (*mysql) CheckName(name string) error {
	return checkName(name, utf8.RuneCountInString(name), 64, "characters")
}

func (m *mysql) ParseName(text string) (Name, error) { return parseName(m, text, "") }

// mysqlSettings replaces the server's modes, in most of which a value that does
// not fit is changed. Keys are compared by as many bytes as max_sort_length.
const mysqlSettings = "SET NAMES utf8mb4, time_zone = '+00:00', autocommit = 1, sql_notes = 1, " +
	"sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION,ERROR_FOR_DIVISION_BY_ZERO', " +
	"max_sort_length = CAST(GREATEST(@@max_sort_length, 8192) AS UNSIGNED), " +
	"lock_wait_timeout = CAST(LEAST(@@lock_wait_timeout, 60) AS UNSIGNED)"

// mysqlFacts asks each server only for the variables that it has.
const mysqlFacts = "SELECT VERSION(), @@max_allowed_packet, @@lower_case_table_names, @@max_error_count, " +
	"0 /*M! + @@innodb_force_primary_key */ /*!80013 + @@sql_require_primary_key */ /*!80030 > @@sql_generate_invisible_primary_key */, " +
	"0 /*!80029 + @@xa_detach_on_prepare */"

// minWarnings is how many warnings of a statement a session must be able to list.
const minWarnings = 64

func (m *mysql) setUp(ctx context.Context, s *Session) error {
	if err := s.Exec(ctx, mysqlSettings); err != nil {
		return err
	}
	row, err := s.row(ctx, mysqlFacts)
	if err != nil {
		return err
	}
	m.mariaDB.Store(strings.Contains(row[0], "MariaDB"))
	m.foldsTables.Store(row[2] != "0")
	m.requiresKey.Store(row[4] != "0")
	m.strictXA.Store(row[5] != "0")
	s.maxPacket = int(number(row[1]))
	if number(row[3]) >= minWarnings {
		return nil
	}
	// MySQL asks a global privilege for this, and its default is high enough.
	if err := s.Exec(ctx, fmt.Sprint("SET max_error_count = ", minWarnings)); err != nil {
		return fmt.Errorf("the server's max_error_count of %s would hide that it has changed a value; raise it to %d: %w", row[3], minWarnings, err)
	}
	return nil
}

// begin uses XA, if it can, where actions call procedures: only there does one
// that commits fail. See [Tx.Watch] for the other case.
func (m *mysql) begin(ctx context.Context, tx *Tx) error {
	start, actions := "START TRANSACTION", tx.db.Actions()
	// MariaDB runs compound statements, so there any action may be a procedure.
	mayCommit := actions.MayCommit || actions.Transactional && m.mariaDB.Load()
	tx.exposed = mayCommit && m.strictXA.Load() && tx.db.temporaryTables.Load()
	tx.xid = ""
	if mayCommit && !tx.exposed {
		tx.xid = "'weir-" + rand.Text() + "'"
		start = "XA START " + tx.xid
	}
	return tx.ExecAll(ctx, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED", start)
}

// tryLock takes a lock of the session, which lasts until the session is closed.
func (*mysql) tryLock(ctx context.Context, tx *Tx, id int64) (string, error) {
	name := fmt.Sprintf("'weir-%x'", id)
	row, err := tx.row(ctx, fmt.Sprintf("SELECT GET_LOCK(%s, 0), IS_USED_LOCK(%[1]s)", name))
	switch {
	case err != nil:
		tx.Taint()
		return "", err
	case row[0] != "1":
		return "the MySQL connection with id " + row[1], nil
	}
	tx.farewell = append(tx.farewell, "DO RELEASE_LOCK("+name+")")
	return "", nil
}

func (*mysql) hold(context.Context, *Tx) (func(context.Context) error, error) {
	return func(context.Context) error { return nil }, nil
}

// watch finds the session by a lock, not by its id, which after a restart or
// behind a proxy may be somebody else's.
func (*mysql) watch(ctx context.Context, s *Session) (func(), error) {
	if s.tag == "" {
		s.tag = "'weir-" + rand.Text() + "'"
		s.farewell = append(s.farewell, "DO RELEASE_LOCK("+s.tag+")")
		if err := s.Exec(ctx, "DO GET_LOCK("+s.tag+", 0)"); err != nil {
			return nil, err
		}
	}
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTime)
		defer cancel()
		other, err := s.db.Connect(ctx)
		if err != nil {
			return
		}
		defer other.Close()
		if row, err := other.row(ctx, "SELECT IS_USED_LOCK("+s.tag+")"); err == nil && row[0] != "" {
			// At worst the statement runs to its end, and is then rolled back.
			_ = other.Exec(ctx, fmt.Sprintf("KILL %d", number(row[0])))
		}
	}, nil
}

var (
	// Too many connections, shutdown, a column that another job has just added,
	// lock wait, deadlock, read-only after a failover, interrupted, a changed
	// table, XA rollbacks, killed, and timeouts.
	mysqlPassing = []uint16{1040, 1053, 1060, 1205, 1213, 1290, 1317, 1412, 1613, 1614, 1792, 1836, 1927, 1969, 3024, 3058, 4031, mysqlTemporaryInXA}
	// Row too large, truncated, bad characters, bad value, a failed check.
	mysqlRowFaults = []uint16{1118, 1265, 1300, 1366, 3819}
	// Spent auto-increment values, and an ambiguous column, have the states of bad rows.
	mysqlLasting = []uint16{167, 1052, 1467}
)

const (
	mysqlNoSavepoint    = 1305
	mysqlImplicitCommit = 1399
	// mysqlTemporaryInXA passes because the next attempt does without XA.
	mysqlTemporaryInXA = 4091
)

// mysqlErrorNumber is zero for an error that is not MySQL's.
func mysqlErrorNumber(err error) uint16 {
	if e, ok := errors.AsType[*mysqldriver.MySQLError](err); ok {
		return e.Number
	}
	return 0
}

func (*mysql) classify(err error) fault {
	e, ok := errors.AsType[*mysqldriver.MySQLError](err)
	switch {
	case !ok && errors.Is(err, mysqldriver.ErrInvalidConn):
		return passingFault
	case !ok:
		return unknownFault
	}
	switch class := string(e.SQLState[:2]); {
	case slices.Contains(mysqlLasting, e.Number):
		return lastingFault
	case class == "08" && e.Number != 1153, slices.Contains(mysqlPassing, e.Number):
		return passingFault
	case class == "22", class == "23", slices.Contains(mysqlRowFaults, e.Number):
		return rowFault
	}
	return lastingFault
}

// TriedToCommit reports whether err is the database's refusal of a procedure
// that commits inside a transaction.
func TriedToCommit(err error) bool {
	if mysqlErrorNumber(err) == mysqlImplicitCommit {
		return true
	}
	e, ok := errors.AsType[interface {
		error
		SQLState() string
	}](err)
	return ok && (e.SQLState() == "2D000" || e.SQLState() == "25001")
}

// exactCollation compares text by its bytes, trailing spaces included.
func (m *mysql) exactCollation() string {
	if m.mariaDB.Load() {
		return "utf8mb4_nopad_bin"
	}
	return "utf8mb4_0900_bin"
}

func (m *mysql) CreateTable(table, definitions string) string {
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s) ENGINE=InnoDB ROW_FORMAT=DYNAMIC DEFAULT CHARSET=utf8mb4 COLLATE=%s",
		table, definitions, m.exactCollation())
}

func (m *mysql) Temporary(t Temporary) (name string, create []string, drop string) {
	name = Name{Schema: t.Like.Name.Schema, Object: t.Name}.SQL(m)
	// A server may require a primary key. This one takes the place of InnoDB's hidden one.
	definitions := "weir_id BIGINT AUTO_INCREMENT PRIMARY KEY, " + List(t.Numbers, ", ", func(n string) string { return n + " BIGINT NOT NULL DEFAULT 0" })
	if len(t.Index) > 0 {
		definitions += ", INDEX (" + List(t.Index, ", ", plain) + ")"
	}
	from := t.Like.Name.SQL(m)
	if t.Nullable {
		// A copy keeps its NOT NULL, unless an outer join may leave it empty.
		from = "(SELECT 1 AS weir_one) weir_one LEFT JOIN " + from + " ON FALSE"
	}
	return name, []string{fmt.Sprintf("CREATE TEMPORARY TABLE %s (%s) ENGINE=InnoDB SELECT %s FROM %s LIMIT 0",
		name, definitions, t.selection(m), from)}, "DROP TEMPORARY TABLE " + name
}

// Merge updates and then inserts. ON DUPLICATE KEY would overwrite another
// key's row when a second unique index matches it.
func (m *mysql) Merge(merge Merge) []string {
	insert := merge.insert(m, "") + " "
	switch {
	case len(merge.Key) == 0:
		return []string{insert + merge.Rows}
	case merge.Aliases == nil:
		return []string{insert + merge.Rows + " ON DUPLICATE KEY UPDATE " +
			List(merge.updated(), ", ", func(c string) string { return m.Quote(c) + " = VALUES(" + m.Quote(c) + ")" })}
	}
	equate := func(c string) string { return "weir_stored." + m.Quote(c) + " = " + merge.incoming(c) }
	insert += merge.missing(m)
	if len(merge.updated()) == 0 {
		return []string{insert}
	}
	update := fmt.Sprintf("UPDATE (%s) weir_new STRAIGHT_JOIN %s weir_stored ON %s SET %s",
		merge.Rows, merge.Table, merge.sameKey(m), List(merge.updated(), ", ", equate))
	if merge.Sequence != "" {
		update += " WHERE " + merge.notOlder(m, merge.incoming(merge.Sequence))
	}
	return []string{update, insert}
}
