// Package deadletter owns a job's bad records: what is wrong with each, how many
// a batch may have, their journal in the checkpoint, and the rows that the
// dead-letter sink gets for them.
package deadletter

import (
	"fmt"
	"hash/maphash"

	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// A Policy says what becomes of a bad record.
type Policy int

// The policies, which package engine describes.
const (
	Fail Policy = iota
	Skip
	Keep
)

// Stricter returns the policy that loses less: failing, and then keeping.
func Stricter(a, b Policy) Policy {
	if a == Fail || b == Skip {
		return a
	}
	return b
}

// The stages at which a record can turn out bad.
const (
	DecodeStage    = "decode"
	TransformStage = "transform"
	LateStage      = "late"
	SinkStage      = "sink"
)

// A Letter is a bad record and what is wrong with it.
type Letter struct {
	Key sink.Key
	// Record shares the memory of its chunk.
	Record source.Record
	// Aggregated says that the letter is for an aggregated row, and blames no
	// record. Key is then zero, and Record has only a value: the row as JSON.
	Aggregated bool
	Stage      string
	// Sink and Field may be empty.
	Sink, Field, Reason string
}

// maxShownRowBytes is as much of an aggregated row as a message shows.
const maxShownRowBytes = 300

// Err gives the error with which the record stops a job.
func (l *Letter) Err() *BadRecordError {
	e := &BadRecordError{Partition: l.Key.Partition, Offset: l.Record.Offset, Field: l.Field, Sink: l.Sink, Reason: l.Reason}
	if l.Aggregated {
		e.Row = storable(cut(string(l.Record.Value), maxShownRowBytes))
	}
	if l.Stage == TransformStage && l.Sink != "" {
		e.Sink, e.Reason = "", l.Reason+", in the transforms of "+l.Sink
	}
	return e
}

// ShortReason is the reason as a dead letter's row has it.
func (l *Letter) ShortReason() string { return storable(shortened(l.Reason)) }

type letterID struct {
	key    sink.Key
	offset int64
	sink   string
	row    string
}

var fingerprintSeed = maphash.MakeSeed()

// Fingerprint hashes the record's place, or the aggregated row, and its sink. Within
// one process, the sums of two attempts' fingerprints tell whether they had the same letters.
func (l *Letter) Fingerprint() uint64 {
	id := letterID{key: l.Key, offset: l.Record.Offset, sink: l.Sink}
	if l.Aggregated {
		id.row = string(l.Record.Value)
	}
	return maphash.Comparable(fingerprintSeed, id)
}

// A BadRecordError reports a record that could not be decoded, or whose row a
// transform failed on or a sink refused. Nothing of the batch has been committed.
type BadRecordError struct {
	Partition source.Partition
	Offset    int64
	// Row is set in their place for an aggregated row, which blames no record.
	// It is the start of the row as JSON.
	Row string
	// Field is the path of the value at fault, if it is known.
	Field string
	// Sink names the sink that refused the row, if one did.
	Sink   string
	Reason string
}

func (e *BadRecordError) Error() string {
	what := "records"
	if e.Row != "" {
		what = "rows"
	}
	return e.Headline() + "; correct the job, or set onBadRecord: skip to leave such " + what + " out, or deadLetter to set them aside"
}

// Headline is Describe as a phrase that starts with "bad".
func (e *BadRecordError) Headline() string {
	if e.Row != "" {
		return "bad " + e.Describe()
	}
	return "bad record at " + e.Describe()
}

// Describe names the record and its fault, without a remedy.
func (e *BadRecordError) Describe() string {
	s := fmt.Sprintf("%s offset %d: ", e.Partition, e.Offset)
	if e.Row != "" {
		s = "aggregated row " + e.Row + ": "
	}
	if e.Sink != "" {
		s += "refused by " + e.Sink + ": "
	}
	if e.Field != "" {
		s += "field " + e.Field + ": "
	}
	return s + e.Reason
}
