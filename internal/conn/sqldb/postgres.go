package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/internal/conn/sqldb/script"
)

type postgres struct{ database string }

func openPostgres(u *url.URL, options url.Values) (*DB, error) {
	fromJDBC(options)
	u.RawQuery = strings.ReplaceAll(options.Encode(), "+", "%20")
	config, err := pgx.ParseConfig(u.String())
	if err != nil {
		if parse, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			parse.ConnString = displayName(u)
			return nil, parse
		}
		return nil, errMalformedURL
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	for name, value := range map[string]string{"application_name": "weir", "timezone": "UTC"} {
		if config.RuntimeParams[name] == "" {
			config.RuntimeParams[name] = value
		}
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	pool := sql.OpenDB(newPostgresConnector(config))
	db := newDB(displayName(u), postgres{config.Database}, pool)
	db.Hide(config.Password)
	return db, nil
}

// fromJDBC translates the Java driver's options, and drops those that only tune it.
func fromJDBC(options url.Values) {
	for java, ours := range map[string]string{
		"currentSchema": "search_path", "ApplicationName": "application_name",
		"connectTimeout": "connect_timeout", "TimeZone": "timezone",
		"reWriteBatchedInserts": "", "stringtype": "", "prepareThreshold": "", "tcpKeepAlive": "",
	} {
		if options.Has(java) && ours != "" {
			options.Set(ours, options.Get(java))
		}
		options.Del(java)
	}
	if ssl := options.Get("ssl"); options.Has("ssl") && ssl != "false" && !options.Has("sslmode") {
		options.Set("sslmode", "verify-full")
	}
	options.Del("ssl")
}

func (postgres) Syntax() script.Dialect   { return script.Postgres }
func (postgres) Quote(name string) string { return quoteWith(`"`, name) }
func (postgres) Placeholder(i int) string { return "$" + strconv.Itoa(i+1) }
func (postgres) Time(t time.Time) string  { return t.UTC().Format("2006-01-02 15:04:05.000000+00") }

func (postgres) CheckName(name string) error { return checkName(name, len(name), 63, "bytes") }

func (p postgres) ParseName(text string) (Name, error) { return parseName(p, text, p.database) }

func (postgres) setUp(context.Context, *Session) error { return nil }

// begin asks for the level at which a read sees what the lock's last holder wrote.
func (postgres) begin(ctx context.Context, tx *Tx) error {
	return tx.Begin(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED")
}

func (postgres) tryLock(ctx context.Context, tx *Tx, id int64) (string, error) {
	row, err := tx.row(ctx, `SELECT CASE WHEN pg_try_advisory_xact_lock($1) THEN '' ELSE coalesce((
		SELECT 'the PostgreSQL session with pid ' || min(pid) FROM pg_locks
		WHERE locktype = 'advisory' AND granted AND (classid::bigint << 32 | objid::bigint) = $1
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())), 'another session') END`, id)
	if err != nil {
		return "", err
	}
	return row[0], nil
}

// hold takes the same locks for the session, which conflict with others'
// transaction locks.
func (postgres) hold(ctx context.Context, tx *Tx) (func(context.Context) error, error) {
	all := func(function string) string {
		return "SELECT " + List(tx.locks, ", ", func(id int64) string { return fmt.Sprintf("%s(%d)", function, id) })
	}
	if err := tx.Reserve(ctx); err != nil {
		return nil, err
	}
	if err := tx.Exec(ctx, all("pg_advisory_lock")); err != nil {
		tx.Taint()
		return nil, err
	}
	return func(ctx context.Context) error { return tx.Exec(ctx, all("pg_advisory_unlock")) }, nil
}

// watch has nothing to add: the driver sends a cancel request.
func (postgres) watch(context.Context, *Session) (func(), error) { return func() {}, nil }

func (postgres) classify(err error) fault {
	e, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok && errors.Is(err, pgconn.ErrConnClosed):
		return passingFault
	case !ok || len(e.Code) != 5:
		return unknownFault
	}
	switch class := e.Code[:2]; {
	case poolerMessage(err) != "" && !poolerRefusal.MatchString(e.Message):
		return passingFault
	case class == "08" && e.Code != "08P01", class == "40", class == "57" && e.Code != "57P04",
		// Lock timeout, too many connections, read-only after a failover, idle or slow for too long.
		slices.Contains([]string{"55P03", "53300", "25006", "25P03", "25P04"}, e.Code):
		return passingFault
	case slices.Contains([]string{"2200H", "22P03", "22P04"}, e.Code), e.Routine == "ExecFindPartition":
		// A spent sequence, a malformed stream or a missing partition would
		// refuse good rows.
		return lastingFault
	case class == "22", class == "23", e.Code == "44000", e.Code == "54000" && strings.Contains(e.Routine, "_check_third_page"),
		e.Code == "54000" && strings.HasPrefix(e.Routine, "index_form_tuple"):
		return rowFault
	}
	return lastingFault
}

// Constraint names the constraint that err reports, if the database tells.
func Constraint(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.ConstraintName
	}
	return ""
}

func (postgres) CreateTable(table, definitions string) string {
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s)", table, definitions)
}

func (p postgres) Temporary(t Temporary) (name string, create []string, drop string) {
	name = "pg_temp." + t.Name
	create = []string{fmt.Sprintf("CREATE TEMPORARY TABLE %s AS SELECT %s, %s FROM %s WITH NO DATA",
		t.Name, List(t.Numbers, ", ", func(n string) string { return "0::bigint AS " + n }), t.selection(p), t.Like.Name.SQL(p))}
	if len(t.Index) > 0 {
		create = append(create, fmt.Sprintf("CREATE INDEX ON %s (%s)", name, List(t.Index, ", ", plain)))
	}
	return name, create, "DROP TABLE " + name
}

// Merge overrides identity columns, as COPY does.
func (p postgres) Merge(m Merge) []string {
	if len(m.Null) > 0 {
		return m.updateThenInsert(p, m.insert(p, "")+" OVERRIDING SYSTEM VALUE ")
	}
	return []string{m.insert(p, " AS weir_stored") + " OVERRIDING SYSTEM VALUE " + m.Rows + m.onConflict(p)}
}
