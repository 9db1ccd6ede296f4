package sink

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// An Upsert says how rows change a table that keeps one for each key. With
// [Change] it is the contract of every such sink: given the same rows they hold
// the same table, whatever the batches and the workers. Package sinktest checks that.
type Upsert struct {
	// Key names the columns that identify a row.
	Key []string
	// SequenceBy names the column whose highest value wins, the stored row's and a
	// deleted one's included. Without it, the last offset wins, and between
	// partitions the later record.
	SequenceBy string
	// DeleteField names a BOOLEAN field, which is not written. A row in which it
	// is true deletes the row of its key. Rows that come with a [Change] follow that instead.
	DeleteField string
	// Unchanged, if set, is a text that stands for a value which the row does
	// not bring. A STRING or BINARY field that holds it is [Change.Kept].
	Unchanged string
	// Omit lists fields that are not written, unless Key or SequenceBy names them.
	Omit []string
}

// Validate reports every mistake that shows without a schema. For a sink that
// is set to append, those are the settings that only an upsert has.
func (u Upsert) Validate(upserts bool) error {
	var errs []error
	mistake := func(format string, args ...any) { errs = append(errs, fmt.Errorf(format, args...)) }
	switch {
	case upserts && len(u.Key) == 0:
		mistake("mode upsert needs a key: the columns that identify a row")
	case !upserts && (len(u.Key) > 0 || u.SequenceBy != ""):
		mistake("key and sequenceBy have no effect on an append; set mode: upsert, or remove them")
	case !upserts && (u.DeleteField != "" || u.Unchanged != ""):
		mistake("an append cannot delete a row or keep a value; set mode: upsert")
	}
	for i, name := range u.Key {
		if slices.Contains(u.Key[:i], name) {
			mistake("key names %q twice", name)
		}
	}
	if u.SequenceBy != "" && slices.Contains(u.Key, u.SequenceBy) {
		mistake("sequenceBy %q is part of the key, so it cannot order the rows of one key", u.SequenceBy)
	}
	return errors.Join(errs...)
}

// Omits reports whether a field only steers the upsert, and stays out of its table.
func (u Upsert) Omits(field string) bool {
	if field != "" && field == u.DeleteField {
		return true
	}
	named := func(other string) bool { return strings.EqualFold(field, other) }
	return slices.Contains(u.Omit, field) && !slices.ContainsFunc(u.Key, named) && !named(u.SequenceBy)
}

// CheckDeleteField holds [Upsert.DeleteField] against the rows' schema.
func (u Upsert) CheckDeleteField(schema *arrow.Schema) error {
	at := schema.FieldIndices(u.DeleteField)
	if u.DeleteField != "" && (len(at) != 1 || schema.Field(at[0]).Type.ID() != arrow.BOOL) {
		return fmt.Errorf("the rows need one BOOLEAN field %s, which says whether to delete", u.DeleteField)
	}
	return nil
}

// CheckOutputMode is [AggregateSink.CheckOutputMode] for a sink with these
// settings, which appends if they have no key.
func (u Upsert) CheckOutputMode(m OutputMode) error {
	switch {
	case m == Update && len(u.Key) == 0:
		return errors.New("an append would keep a row for each change of a group; set mode: upsert, with the groups' columns as its key, or use complete")
	case m == Complete && u.SequenceBy != "":
		return errors.New("complete replaces the stored rows whatever their sequence; remove sequenceBy, or use update")
	}
	return nil
}

// Changes returns what each of the rows does, apart from [Upsert.Unchanged].
// Their schema must have passed [Upsert.CheckDeleteField].
func (u Upsert) Changes(rows Rows) func(row int) Change {
	var deletes *array.Boolean
	if u.DeleteField != "" {
		deletes = rows.Record.Column(rows.Record.Schema().FieldIndices(u.DeleteField)[0]).(*array.Boolean)
	}
	return func(row int) Change {
		if rows.Changes != nil && (!rows.Aggregated || rows.Changes[row].Delete) {
			return rows.Changes[row]
		}
		return Change{Delete: deletes != nil && deletes.IsValid(row) && deletes.Value(row)}
	}
}

// These are the reasons for which every upsert refuses a row.
var (
	ErrNullKey      = errors.New("an upsert's key cannot be null")
	ErrNullSequence = errors.New("sequenceBy cannot be null")
	ErrNothingKept  = errors.New("the update leaves out a large value that it did not change, and the table has no row of this key to keep it from; " +
		"set REPLICA IDENTITY FULL on the source table")
)
