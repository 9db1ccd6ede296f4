// Package audit holds a job's receipt against what a sink really contains.
//
// A sink that implements [Auditor] checks its own files and lends out its rows'
// offsets; [Run] judges them for engine.Verify. Nothing here writes.
package audit

import (
	"context"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink"
)

// An Auditor is a sink whose content can be examined.
type Auditor interface {
	// Audit adds what it finds by itself to the request's findings, and then calls
	// judge once. What it passes stays the same, whatever is committed meanwhile.
	Audit(ctx context.Context, r Request, judge func(Content) error) error
}

// A Request asks for one job's part of a sink.
type Request struct {
	Job string
	// Schema is that of the job's rows, and Columns names fields of it.
	Schema  *arrow.Schema
	Columns Columns
	// Mode is that of an aggregate's rows, and empty for any others.
	Mode sink.OutputMode
	// Workers is the most files to read at once.
	Workers int
	// Memory is the budget for counting rows, in bytes.
	Memory int64
	*Findings
}

// Columns names the column for each field of a [Row], or holds "" for none.
type Columns [5]string

// The places in [Columns]. The first two are numbers, and the others text.
const (
	OffsetColumn = iota
	PartitionColumn
	TopicColumn
	JobColumn
	SinkColumn
)

// A Row says where a stored row came from. A number that it lacks is [Unknown].
type Row struct {
	Offset, Partition int64
	// Only a dead letter has Job and Sink.
	Topic, Job, Sink string
}

// Unknown stands for a null, or a column that is not there.
const Unknown = -1

// Content is a sink at one moment.
type Content struct {
	// Receipt is nil if the job has none, and nothing else is then set.
	Receipt *sink.Receipt
	// PositionsOnly, unless empty, says why the rows need not match the receipt.
	PositionsOnly string

	// Keyed says that the sink keeps one row for each key, and has itself reported any key with more.
	Keyed bool

	// Rows and Files count what is there.
	Rows, Files int64
	// Exclusive says that all of it is the job's. Otherwise anyone may have added
	// rows, among them the jobs with the receipts in Others. In either case that
	// has the receipt of the job's [sink.ReplayJob], if there is one.
	Exclusive bool
	Others    []*sink.Receipt

	// Stored is the request's Columns without those that the sink does not keep.
	Stored Columns
	// Scan passes on each of the rows, and may be called several times.
	// It is nil if the sink has noted why it cannot.
	Scan func(ctx context.Context, visit func(*Row)) error
}

// A Kind sorts findings. JSON output has these words.
type Kind string

// Findings of the last two kinds are not faults.
const (
	MissingFile  Kind = "missingFile"
	ForeignFile  Kind = "foreignFile"
	DamagedFile  Kind = "damagedFile"
	MissingRows  Kind = "missingRows"
	RepeatedRows Kind = "repeatedRows"
	BadReceipt   Kind = "receipt"
	NotChecked   Kind = "notChecked"
	Note         Kind = "note"
)

// A Finding is one thing to tell of a sink.
type Finding struct {
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
	File    string `json:"file,omitempty"`
	// Offsets holds the first of those that the message is about.
	Offsets []Span `json:"offsets,omitempty"`
}

// maxFindings is how many findings of one kind a sink lists.
const maxFindings = 1000

// Findings are those of one sink.
type Findings struct {
	List []Finding `json:"findings"`
	// Counts includes those for which List had no room.
	Counts map[Kind]int `json:"counts"`
}

func (f *Findings) add(found Finding) {
	if f.Counts == nil {
		f.Counts = map[Kind]int{}
	}
	f.Counts[found.Kind]++
	if f.Counts[found.Kind] <= maxFindings {
		f.List = append(f.List, found)
	}
}

// Addf adds a finding about the sink as a whole.
func (f *Findings) Addf(kind Kind, format string, args ...any) {
	f.add(Finding{Kind: kind, Message: fmt.Sprintf(format, args...)})
}

// Filef adds a finding whose message goes on from a file's path.
func (f *Findings) Filef(kind Kind, path, format string, args ...any) {
	f.add(Finding{Kind: kind, File: path, Message: path + " " + fmt.Sprintf(format, args...)})
}

// Faults counts the findings that are.
func (f *Findings) Faults() (n int) {
	for kind, count := range f.Counts {
		if kind != NotChecked && kind != Note {
			n += count
		}
	}
	return n
}

// A Report is the result for a job.
type Report struct {
	Job   string       `json:"job"`
	Sinks []SinkReport `json:"sinks"`
}

// A SinkReport is the result for one sink.
type SinkReport struct {
	Description string `json:"description"`
	DeadLetter  bool   `json:"deadLetter,omitempty"`
	// Mode is that of an aggregate's rows, and empty for any others.
	Mode sink.OutputMode `json:"outputMode,omitempty"`
	// Account is nil for a sink without a receipt.
	Account *Account `json:"account"`
	Depth   Depth    `json:"checked"`
	// Files counts the data files that were read.
	Files int64 `json:"files"`
	Findings
}

// A Depth says how far a sink's check went. Each includes those before it,
// but only an upsert has Keys.
type Depth string

// The depths.
const (
	Nothing   Depth = "nothing"
	Positions Depth = "positions"
	Keys      Depth = "keys"
	Counts    Depth = "counts"
	Offsets   Depth = "offsets"
)

// An Account says what became of every offset that a job has passed.
type Account struct {
	BatchID int64 `json:"batchId"`
	// Rows leaves out those that a later batch has replaced.
	Rows int64 `json:"rows"`
	// RejectedRows counts the aggregated rows that were left out.
	RejectedRows int64 `json:"rejectedRows,omitempty"`
	// Passed is the distance from the job's first positions to its present ones,
	// plus Rewound and Replaced. It must equal the counts plus Skipped.
	Passed int64 `json:"passed"`
	sink.Counts
	Skipped  int64 `json:"skipped"`
	Rewound  int64 `json:"rewound"`
	Replaced int64 `json:"replaced"`
}

// Settle sets the account from a receipt, and checks that it adds up.
func (s *SinkReport) Settle(r *sink.Receipt) {
	a := Account{
		BatchID: r.BatchID, Rows: r.Rows - r.Removed, RejectedRows: r.RejectedRows, Passed: r.Rewound + r.Replaced, Counts: r.Totals,
		Skipped: r.Skipped, Rewound: r.Rewound, Replaced: r.Replaced,
	}
	for k, p := range r.Positions {
		a.Passed += p.Offset - r.Origins[k]
	}
	s.Account, s.Depth = &a, Positions
	if counted := a.Records() + a.Lost + a.Empty + a.Skipped; counted != a.Passed {
		s.Addf(BadReceipt, "the positions in the receipt of batch %d are %d offsets past the job's start, but its totals account for %d",
			r.BatchID, a.Passed, counted)
	}
	if r.RejectedRows > 0 && !s.DeadLetter {
		s.Addf(Note, "%s left out as bad, so the sink may lack the totals of those groups",
			units.Plural(r.RejectedRows, "aggregated row was", "aggregated rows were"))
	}
}
