package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	sqlitedriver "modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/weir/weir/internal/conn/sqldb/script"
)

type sqlite struct {
	// path is empty for connections that were made elsewhere.
	path string

	mu sync.Mutex
	// opened is the file that the pooled connections have open.
	opened fs.FileInfo
}

func openSQLite(name string) (*DB, error) {
	name = strings.TrimPrefix(strings.TrimPrefix(name, "file:"), "//")
	if name == "" || strings.HasSuffix(name, ":memory:") || strings.Contains(name, "?") {
		return nil, errors.New("write a SQLite database as sqlite:FILE, without options")
	}
	path, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	uri := url.URL{Scheme: "file", Path: path, RawQuery: "_busy_timeout=2000&_foreign_keys=1&_synchronous=FULL&_error_rc=1"}
	connector, err := sqlitedriver.NewConnector(uri.String())
	if err != nil {
		return nil, err
	}
	return newDB("sqlite:"+name, &sqlite{path: path}, sql.OpenDB(connector)), nil
}

func (d *sqlite) absent() bool {
	_, err := os.Stat(d.path)
	return d.path != "" && errors.Is(err, fs.ErrNotExist)
}

// prepare makes the file's folder, and drops connections to a file that has been
// deleted or replaced, to which SQLite would go on committing.
func (d *sqlite) prepare(db *DB) error {
	if d.path == "" {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if now, err := os.Stat(d.path); err == nil && os.SameFile(now, d.opened) {
		return nil
	}
	db.pool.SetMaxIdleConns(0)
	db.pool.SetMaxIdleConns(idleConnections)
	d.opened, _ = os.Stat(d.path)
	return os.MkdirAll(filepath.Dir(d.path), 0o777)
}

func (*sqlite) Syntax() script.Dialect      { return script.SQLite }
func (*sqlite) Quote(name string) string    { return quoteWith(`"`, name) }
func (*sqlite) Placeholder(int) string      { return "?" }
func (*sqlite) Time(t time.Time) string     { return t.UTC().Format(sqlTime) }
func (*sqlite) CheckName(name string) error { return checkName(name, len(name), 1024, "bytes") }

// ParseName takes a dot for part of the name, since a file has only one schema.
func (d *sqlite) ParseName(text string) (Name, error) {
	n, err := parseName(d, text, "")
	if n.Schema != "" && n.Schema != "main" {
		n.Object = n.Schema + "." + n.Object
	}
	return Name{Object: n.Object}, err
}

func (*sqlite) setUp(context.Context, *Session) error { return nil }

// begin takes the file's one write lock, which serves every target. A new file
// gets a write-ahead log, so that readers and batches do not block each other.
func (d *sqlite) begin(ctx context.Context, tx *Tx) error {
	const holder = "another connection to the file"
	s, tainted := tx.Session, tx.tainted
	return s.await(ctx, tx.log, func() (string, error) {
		statements := []string{"BEGIN IMMEDIATE"}
		if info, err := os.Stat(d.path); err == nil && info.Size() == 0 {
			statements = append([]string{"PRAGMA journal_mode = WAL"}, statements...)
		}
		err := s.ExecAll(ctx, statements...)
		switch {
		case IsTransient(err):
			s.tainted = tainted
			return holder, nil
		case err == nil && !tx.paused && d.isHeld():
			return holder, s.Exec(ctx, "ROLLBACK")
		}
		return "", err
	})
}

func (*sqlite) tryLock(context.Context, *Tx, int64) (string, error) { return "", nil }

// holdFile stands in for the write lock between two transactions. It is made
// and tested only under the write lock, so there is no gap.
func (d *sqlite) holdFile() string { return d.path + "-weir-lock" }

func (d *sqlite) isHeld() bool {
	f, err := os.Open(d.holdFile())
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	return errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

func (d *sqlite) hold(context.Context, *Tx) (func(context.Context) error, error) {
	f, err := os.OpenFile(d.holdFile(), os.O_CREATE|os.O_RDONLY, 0o666)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", f.Name(), err), f.Close())
	}
	return func(context.Context) error { return errors.Join(os.Remove(f.Name()), f.Close()) }, nil
}

// watch has nothing to add: the driver interrupts the statement.
func (*sqlite) watch(context.Context, *Session) (func(), error) { return func() {}, nil }

func (*sqlite) classify(err error) fault {
	e, ok := errors.AsType[*sqlitedriver.Error](err)
	if !ok {
		return unknownFault
	}
	switch e.Code() & 0xFF {
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL:
		return passingFault
	case sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_TOOBIG:
		return rowFault
	}
	return lastingFault
}

func (*sqlite) CreateTable(table, definitions string) string {
	return postgres{}.CreateTable(table, definitions)
}

// Temporary spells the columns out, since a copy would lose their collations.
func (d *sqlite) Temporary(t Temporary) (name string, create []string, drop string) {
	name = "temp." + t.Name
	definitions := List(t.Numbers, ", ", func(n string) string { return n + " INTEGER" })
	for i, c := range t.Columns {
		definitions += ", " + t.Aliases[i] + " " + c.affinity
		if c.Collation != "" {
			definitions += " COLLATE " + d.Quote(c.Collation)
		}
	}
	create = []string{fmt.Sprintf("CREATE TABLE %s (%s)", name, definitions)}
	if len(t.Index) > 0 {
		create = append(create, fmt.Sprintf("CREATE INDEX %s_index ON %s (%s)", name, t.Name, List(t.Index, ", ", plain)))
	}
	return name, create, "DROP TABLE " + name
}

// Merge needs a query to end in a WHERE clause, to tell ON CONFLICT from a join's ON.
func (d *sqlite) Merge(m Merge) []string {
	if len(m.Null) > 0 {
		return m.updateThenInsert(d, m.insert(d, "")+" ")
	}
	return []string{m.insert(d, " AS weir_stored") + " " + m.Rows + m.onConflict(d)}
}
