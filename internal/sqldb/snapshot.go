package sqldb

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/sqldb/script"
)

// Snapshot makes all that the session reads until it closes belong to one
// moment. It keeps no batch from committing.
func (s *Session) Snapshot(ctx context.Context) error {
	s.farewell = append(s.farewell, "ROLLBACK")
	switch s.db.dialect.Syntax() {
	case script.Postgres:
		return s.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
	case script.MySQL:
		return s.ExecAll(ctx, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
	default:
		return s.Exec(ctx, "BEGIN")
	}
}

// MayChange reports whether an action may change a table's rows.
func (a Actions) MayChange(table string) bool {
	const inName = `\pL\pN_$`
	named := regexp.MustCompile(`(^|[^` + inName + `])` + regexp.QuoteMeta(strings.ToUpper(table)) + `($|[^` + inName + `])`)
	return a.Calls || Names(a.Replaces, table) || slices.ContainsFunc(a.Changes, named.MatchString)
}
