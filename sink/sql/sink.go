// Package sql writes rows to a table of PostgreSQL, MySQL, MariaDB or SQLite.
package sql

import (
	"errors"

	"github.com/weir/weir/sink"
)

// A Sink writes one table.
type Sink struct{ sink.Sink }

// New returns a sink for a table of db. It makes no connection.
func New(_ *Database, c Config) (*Sink, error) {
	return nil, errors.Join(c.validate(), errors.New("SQL sinks are not supported yet"))
}
