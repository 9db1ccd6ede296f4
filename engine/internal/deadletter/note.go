package deadletter

import (
	"encoding/json"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/rows/table"
	"github.com/weir/weir/source"
)

const (
	noteHeader  = "weir.letter"
	noteVersion = 1
	// MaxWritten is the most rows of one record that a note lists.
	MaxWritten = 1000
)

// A Note is what a replay must know of a record beyond its letter's columns. The few
// letters that need one have it as their last header, since a new column would be a
// schema change in every dead-letter sink.
type Note struct {
	// Written has, by the sink's name, the [HashRow] of each row that the record made there all the same.
	Written map[string][]uint64 `json:"written,omitempty"`
	// Untold says that it may have made rows which are not listed.
	Untold bool `json:"untold,omitempty"`
	// BrokerTime says that its timestamp is the broker's.
	BrokerTime bool `json:"brokerTime,omitempty"`
	// Since is set where the letter was written in a later batch than the other sinks
	// may have met its record in. It is the first in which they may have.
	Since *int64 `json:"since,omitempty"`
}

// A storedNote has its record's offset, and so is not taken for one that came with the record.
type storedNote struct {
	Version int   `json:"version"`
	Offset  int64 `json:"offset"`
	Note
}

// Partial reports whether the record may have rows in some sink.
func (n Note) Partial() bool { return n.Untold || len(n.Written) > 0 }

// HashRow is stored, so it must never change.
func HashRow(rows arrow.Record, row int) uint64 { return xxh3.Hash(table.RowJSON(rows, row)) }

// AddTo gives a record the note, unless that says nothing. It leaves the headers' memory alone.
func (n Note) AddTo(r *source.Record) {
	if !n.Partial() && !n.BrokerTime && n.Since == nil {
		return
	}
	text, _ := json.Marshal(storedNote{noteVersion, r.Offset, n}) // texts and numbers always encode
	r.Headers = append(slices.Clip(r.Headers), source.Header{Key: []byte(noteHeader), Value: text})
}

// TakeNote undoes [Note.AddTo]. A note from a newer release leaves the rows untold.
func TakeNote(r *source.Record) Note {
	last := len(r.Headers) - 1
	if last < 0 || string(r.Headers[last].Key) != noteHeader {
		return Note{}
	}
	stored := storedNote{Offset: -1}
	err := json.Unmarshal(r.Headers[last].Value, &stored)
	if stored.Offset != r.Offset {
		return Note{}
	}
	r.Headers = r.Headers[:last]
	if err != nil || stored.Version != noteVersion {
		return Note{Untold: true}
	}
	return stored.Note
}
