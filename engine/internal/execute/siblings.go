package execute

import (
	"slices"

	"github.com/weir/weir/engine/internal/deadletter"
	"github.com/weir/weir/sink"
)

// siblings follows the other rows of records that have failed, until their letters
// are written. A replay then leaves those rows out. It is empty in a chunk without
// a failure, which so pays nothing.
type siblings struct {
	records map[recordID]*family
	// shared says that some record has failed before the sinks' own steps.
	shared bool
}

type recordID struct {
	key    sink.Key
	offset int64
}

// A family is the rows of one record.
type family struct {
	// untold names the sinks whose letters cannot list the rows, with "" for the letter that is for all.
	untold []string
	rows   []sibling
}

type sibling struct {
	sink    string
	hash    uint64
	refused bool
}

// follow starts on a record that has failed in the sink with that name, or with "" for all.
func (s *siblings) follow(id recordID, name string, untold bool) {
	if s.records == nil {
		s.records = map[recordID]*family{}
	}
	if s.records[id] == nil {
		s.records[id] = &family{}
	}
	if f := s.records[id]; untold && !slices.Contains(f.untold, name) {
		f.untold = append(f.untold, name)
	}
	s.shared = s.shared || name == ""
}

// add notes the rows that a sink was given, after its refusals have been followed.
func (s *siblings) add(name string, rows sink.Rows, refusals []sink.Refusal) {
	if len(s.records) == 0 {
		return
	}
	id := recordID{key: sink.Key{Source: rows.Source, Partition: rows.Partition}}
	for row, offset := range rows.Offsets {
		refused := len(refusals) > 0 && refusals[0].Row == row
		if refused {
			refusals = refusals[1:]
		}
		id.offset = offset
		if f := s.records[id]; f != nil && len(f.rows) <= deadletter.MaxWritten && (!refused || s.shared) {
			f.rows = append(f.rows, sibling{name, deadletter.HashRow(rows.Record, row), refused})
		}
	}
}

// noteFor lists a letter's written rows. One for all sinks has the refused ones too, so that
// it is the same in any attempt; a sink that has refused some has a letter of its own.
func (s *siblings) noteFor(l *deadletter.Letter) (n deadletter.Note) {
	f := s.records[recordID{l.Key, l.Record.Offset}]
	if f == nil {
		return n
	}
	if len(f.rows) > deadletter.MaxWritten || slices.Contains(f.untold, l.Sink) {
		return deadletter.Note{Untold: true}
	}
	for _, row := range f.rows {
		if l.Sink == "" || l.Sink == row.sink && !row.refused {
			if n.Written == nil {
				n.Written = map[string][]uint64{}
			}
			n.Written[row.sink] = append(n.Written[row.sink], row.hash)
		}
	}
	return n
}

func (s *siblings) reset() {
	clear(s.records)
	s.shared = false
}
