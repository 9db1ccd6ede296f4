// Package checkpoint names the place of a job's offset log and commit log, which
// have the layout of Spark Structured Streaming. What that layout has no place
// for is kept beside it, under weir/.
package checkpoint

import "github.com/weir/weir/internal/offsetlog"

// A Log records what each batch of one query reads, and that it was committed.
// The engine reads and writes it; several processes may share its folder.
type Log offsetlog.Log

// Open returns the value for engine.Query.Checkpoint, given a folder or an s3://
// URL. It creates nothing until the query runs, and needs no closing.
func Open(path string) (*Log, error) {
	l, err := offsetlog.Open(path)
	return (*Log)(l), err
}

// String gives the log's folder.
func (l *Log) String() string { return (*offsetlog.Log)(l).String() }
