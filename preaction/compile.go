package preaction

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/sqldb"
	"github.com/weir/weir/internal/sqldb/script"
)

// An action is an [Action] that has been read and checked.
type action struct {
	Action
	name string
	post bool
	db   *sqldb.DB
	log  *slog.Logger

	// statements is empty for a call of routine with args.
	statements []statement
	routine    sqldb.Name
	args       []value

	// done is the last batch for which the action needs no further attempt.
	done batch
}

type statement struct {
	script.Statement
	text string
	args []value
}

func compileAll(c Config, list []Action, post bool) ([]*action, error) {
	var actions []*action
	var errs []error
	for i, given := range list {
		if given.Disabled {
			continue
		}
		a := &action{Action: given, name: "pre-action", post: post, db: (*sqldb.DB)(given.Database), log: c.Logger}
		if post {
			a.name = "post-action"
		}
		if len(list) > 1 {
			a.name += fmt.Sprint(" ", i+1)
		}
		if label := given.File + given.Call; label != "" {
			a.name += " (" + label + ")"
		}
		if err := a.compile(c.Params); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", a.name, err))
			continue
		}
		actions = append(actions, a)
	}
	return actions, errors.Join(errs...)
}

func (a *action) compile(params lookup) error {
	given := slices.DeleteFunc([]string{a.SQL, a.File, a.Call}, func(s string) bool { return s == "" })
	switch {
	case a.db == nil:
		return errors.New("it has no connection")
	case len(given) != 1:
		return errors.New("give exactly one of sql, file and call")
	case len(a.Args) > 0 && a.Call == "":
		return errors.New("args belong to call; in SQL, write :NAME where a value goes")
	case a.When < EachRun || a.When > EachBatch:
		return fmt.Errorf("unknown when %d", a.When)
	case a.Timeout < 0:
		return errors.New("timeout cannot be negative")
	case a.Call != "":
		return a.compileCall(params)
	}
	text, err := a.read()
	if err != nil {
		return err
	}
	return a.compileScript(text, params)
}

func (a *action) read() (string, error) {
	if a.File == "" {
		return script.Read(strings.NewReader(a.SQL))
	}
	f, err := os.Open(a.File)
	if err != nil {
		return "", err
	}
	text, err := script.Read(f)
	return text, errors.Join(err, f.Close())
}

func (a *action) compileScript(text string, params lookup) error {
	dialect := a.db.Dialect()
	parsed, err := script.Split(dialect.Syntax(), text)
	if err != nil {
		return err
	}
	if len(parsed) == 0 {
		return errors.New("it holds no statement; write one, or set enabled: false")
	}
	for _, p := range parsed {
		s := statement{Statement: p}
		for _, name := range p.Params {
			v, err := a.parameter(name, params)
			if err != nil {
				return s.fail(err)
			}
			s.args = append(s.args, v)
		}
		s.text = p.Text(func(i int) string {
			// Without a type, PostgreSQL takes it for an interval in ":batchTime - interval '1 day'".
			if dialect.Syntax() == script.Postgres && builtIn(p.Params[i]) == "batchtime" {
				return "(" + dialect.Placeholder(i) + "::timestamptz)"
			}
			return dialect.Placeholder(i)
		})
		a.statements = append(a.statements, s)
	}
	return a.checkEnds()
}

func (a *action) compileCall(params lookup) (err error) {
	if a.db.Dialect().Syntax() == script.SQLite {
		return sqldb.ErrNoProcedures
	}
	if a.routine, err = a.db.Dialect().ParseName(strings.TrimSuffix(a.Call, "()")); err != nil {
		return err
	}
	for i, arg := range a.Args {
		v, err := a.argument(arg, params)
		if err != nil {
			return fmt.Errorf("argument %d: %w", i+1, err)
		}
		a.args = append(a.args, v)
	}
	return nil
}

func (s statement) fail(err error) error {
	return fmt.Errorf("%s: %w", strings.TrimSpace(fmt.Sprintf("%s at line %d", s.Verb, s.Line)), err)
}

func (a *action) fail(err error) error { return fmt.Errorf("%s on %s: %w", a.name, a.db, err) }

// inside reports whether the action is part of the batch's transaction.
func (a *action) inside() bool { return !a.NoTransaction && a.db.Sinks() > 0 }

const outsideHint = "set transactional: false to run the action outside the transaction"

// checkInside refuses a statement that would end the batch's transaction.
func (a *action) checkInside() error {
	i := slices.IndexFunc(a.statements, func(s statement) bool { return s.SelfCommitting })
	if i < 0 || !a.inside() {
		return nil
	}
	s, alternative := a.statements[i], ""
	switch s.Verb {
	case "TRUNCATE":
		alternative = "use DELETE FROM, or "
	case "BEGIN", "START", "COMMIT", "END":
		alternative = "remove it, since the action is atomic anyway, or "
	}
	return fmt.Errorf("%s: %w", a.name, s.fail(errors.New(
		"it cannot be part of the transaction that writes the batch to this database; "+alternative+outsideHint)))
}

func (a *action) hasVerb(wanted func(verb string) bool) bool {
	return slices.ContainsFunc(a.statements, func(s statement) bool { return wanted(s.Verb) })
}

// changesSession reports whether the action may do more than work on rows, such
// as to change a setting or create a temporary table.
func (a *action) changesSession() bool {
	return a.hasVerb(func(verb string) bool {
		return !slices.Contains([]string{
			"INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE", "TRUNCATE", "WITH", "CALL", "ANALYZE", "REFRESH",
		}, verb)
	})
}

// ownsTransaction reports whether the action begins transactions itself.
func (a *action) ownsTransaction() bool {
	return slices.ContainsFunc(a.statements, statement.begins)
}

func (s statement) begins() bool { return s.SelfCommitting && (s.Verb == "BEGIN" || s.Verb == "START") }

// checkEnds refuses a script that begins a transaction and does not end it,
// whose work would be lost without a word.
func (a *action) checkEnds() error {
	for _, s := range slices.Backward(a.statements) {
		switch {
		case s.begins():
			return s.fail(errors.New("the transaction is never committed; add COMMIT"))
		case s.SelfCommitting:
			return nil
		}
	}
	return nil
}

func (a *action) creates() (tables []string) {
	for _, s := range a.statements {
		tables = append(tables, s.Creates...)
	}
	return tables
}

// announce tells the database's sinks what the action may do to their tables.
func (a *action) announce() {
	calls := a.Call != "" || a.hasVerb(func(verb string) bool { return verb == "CALL" || verb == "DO" || verb == "SELECT" })
	told := sqldb.Actions{Transactional: !a.NoTransaction, CallsOutside: calls && a.NoTransaction}
	told.Changes, told.Calls = a.changes(), calls
	var reshaped []string
	for _, s := range a.statements {
		told.Replaces, reshaped = append(told.Replaces, s.Replaces...), append(reshaped, s.Reshapes...)
	}
	if !a.post {
		told.Creates, told.Prepares = a.creates(), reshaped
		told.Supplies = calls || slices.ContainsFunc(a.statements, func(s statement) bool { return s.CreatesSchema })
	}
	a.db.Announce(told)
}

func (a *action) due(o engine.Occasion) bool {
	boundary := o.StartsRun
	if a.post {
		boundary = o.EndsRun
	}
	return a.When == EachBatch || boundary && (a.When == EachRun || o.FirstRun)
}
