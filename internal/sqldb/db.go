// Package sqldb is what SQL sinks and SQL actions share.
package sqldb

import "errors"

// A DB is one database.
type DB struct{}

// Open prepares a connection without making it.
func Open(string) (*DB, error) { return nil, errors.New("SQL databases are not supported yet") }

func (db *DB) String() string { return "database" }

// Close ends the connections.
func (db *DB) Close() error { return nil }
