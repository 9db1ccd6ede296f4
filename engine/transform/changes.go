package transform

import (
	"slices"
	"strings"
)

// A Source says in what way an input is a log of changes to a table.
// docs/change-data.md tells what the steps then do.
//
// The columns that Weir adds, such as _op, _source_lsn and kafka_topic, are known
// by their names to describe the record rather than the table's row.
type Source struct {
	// Deletes says that the column _op is d for a delete and r for a snapshot's row.
	Deletes bool
	// Tombstones says that a delete may have only the values of its record's key.
	Tombstones bool
	// Unchanged, if set, is the text that a STRING or BINARY column holds in place
	// of a value that an update does not bring.
	Unchanged string
	// KeyColumns, if set, gives the columns that a record's key is made of, or
	// nil if it cannot tell.
	KeyColumns func(key []byte) []string
	// Raw says that the columns are Spark's own: key, value, topic and so on.
	Raw bool
	// Headers lists the columns that are made of headers, and Constants those that never vary.
	Headers, Constants []string
}

// An Upsert says that a route's sink keeps one row for each key. Where the rows
// are changes, the steps keep that table equal to what they would make of the
// source table, and those that cannot are refused.
type Upsert struct {
	// Key, SequenceBy and Fields name columns, or paths into them such as customer.id.
	Key        []string
	SequenceBy string
	// Fields lists those that are written. Empty means all but _op and DeleteField.
	Fields []string
	// DeleteField names the BOOLEAN column that is true for a delete, which one of
	// the route's steps derives. That step sees _op even if an earlier one left it
	// out. It is empty if the sink deletes nothing.
	DeleteField string
}

const (
	opColumn     = "_op"
	keyColumn    = "kafka_key"
	sourcePrefix = "_source_"
	// flattenedPrefix starts the fields that Debezium adds to a flattened event.
	flattenedPrefix = "__"
)

// A role is what an [origin] stands for.
type role uint8

const (
	// value is a column of the source table.
	value role = iota
	// operation is _op, and recordKey the record's key.
	operation
	recordKey
	// label says where a record is from, and is the same for all of a row's changes.
	label
	// tag is anything else of the record's, such as a header.
	tag
	// stamp differs from change to change, and position tells any two apart.
	stamp
	position
	// clock is the current time, and constant a column that the source's settings fix.
	clock
	constant
	// lookedUp is a table that the rows are joined to, which may change at any time.
	lookedUp
	// computed is the result of an expression, and element that of an explode.
	computed
	element
)

var (
	kafkaRoles = map[string]role{
		"key": recordKey, "topic": label, "partition": label, "group_id": constant, "original": constant, "offset": position,
		"timestamp": stamp, "timestampType": stamp, "schema_id": stamp, "headers": tag,
	}
	// sourceRoles is for the fields of Debezium's events.
	sourceRoles = map[role][]string{
		label:    {"connector", "name", "db", "schema", "table", "collection"},
		stamp:    {"op", "deleted", "ts_ms", "ts_us", "ts_ns", "txId"},
		position: {"lsn", "pos", "gtid", "sequence", "scn", "commit_scn", "change_lsn", "commit_lsn"},
	}
)

// isChangeData reports whether each record is one change, which all its rows share.
func (s Source) isChangeData() bool { return s.Deletes || s.Unchanged != "" }

// roleOf tells what one of the source's columns is.
func (s Source) roleOf(name string) role {
	if slices.Contains(s.Constants, name) {
		return constant
	}
	if slices.Contains(s.Headers, name) {
		return tag
	}
	if short, prefixed := strings.CutPrefix(name, "kafka_"); prefixed || s.Raw {
		if r, known := kafkaRoles[short]; known {
			return r
		}
	}
	if s.Deletes && name == opColumn {
		return operation
	}
	field, inSource := strings.CutPrefix(name, sourcePrefix)
	if short, flattened := strings.CutPrefix(name, flattenedPrefix); flattened && s.Unchanged == "" {
		field = strings.TrimPrefix(short, "source_")
	} else if !inSource {
		return value
	}
	for r, fields := range sourceRoles {
		if slices.Contains(fields, field) {
			return r
		}
	}
	if inSource {
		return tag
	}
	return value
}
