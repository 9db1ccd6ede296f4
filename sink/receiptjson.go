package sink

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/source"
)

// receiptVersion 1 has no leader epochs, late offsets, provisional rejects or aggregated rows.
const receiptVersion = 2

// storedReceipt is the JSON form of a receipt. Sinks store one with every
// batch, so partitions that differ only in their numbers share an entry.
type storedReceipt struct {
	Version    int           `json:"version"`
	Job        string        `json:"job"`
	QueryID    string        `json:"queryId"`
	Definition string        `json:"definition"`
	Writer     string        `json:"writer"`
	BatchID    int64         `json:"batchId"`
	Time       time.Time     `json:"time"`
	Run        int64         `json:"run,omitempty"`
	RunEnded   bool          `json:"runEnded,omitempty"`
	RunRows    int64         `json:"rowsBeforeRun,omitempty"`
	RunRecords int64         `json:"recordsBeforeRun,omitempty"`
	Balanced   bool          `json:"balanced,omitempty"`
	Rows       int64         `json:"rows"`
	BatchRows  int64         `json:"batchRows"`
	Totals     Counts        `json:"totals"`
	Skipped    int64         `json:"skipped,omitempty"`
	Rewound    int64         `json:"rewound,omitempty"`
	Replaced   int64         `json:"replaced,omitempty"`
	Positions  []storedTopic `json:"positions"`
	Gaps       []storedGap   `json:"gaps,omitempty"`
	Refused    []RefusedRows `json:"refused,omitempty"`

	Provisional []storedProvisional `json:"provisional,omitempty"`

	Rereads  Rereads   `json:"rereads,omitzero"`
	Replayed *Replayed `json:"replayed,omitempty"`

	// These come last, since a Delta table stores the text from its first change on.
	RejectedRows int64         `json:"rejectedRows,omitempty"`
	Removed      int64         `json:"removed,omitempty"`
	Undone       Undone        `json:"undone,omitzero"`
	StaleBelow   int64         `json:"staleBelow,omitempty"`
	Edited       bool          `json:"edited,omitempty"`
	State        *StateSummary `json:"state,omitempty"`
}

type topicHeader struct {
	Source  string `json:"source"`
	Topic   string `json:"topic"`
	TopicID string `json:"topicId,omitempty"`
	Epoch   int64  `json:"epoch,omitempty"`
	Deleted bool   `json:"deleted,omitempty"`
}

// storedTopic holds lists of one length. The last two are absent if no leader
// epoch is known, and otherwise have -1 for the number of an unknown one.
type storedTopic struct {
	topicHeader
	Partitions []int32 `json:"partitions"`
	Offsets    []int64 `json:"offsets"`
	Origins    []int64 `json:"origins"`

	LeaderEpochs      []int32 `json:"leaderEpochs,omitempty"`
	LeaderEpochStarts []int64 `json:"leaderEpochStarts,omitempty"`
}

// addLeaderEpoch sets that of the last partition.
func (t *storedTopic) addLeaderEpoch(e source.LeaderEpoch) {
	if !e.Known && t.LeaderEpochs == nil {
		return
	}
	for len(t.LeaderEpochs) < len(t.Partitions) {
		t.LeaderEpochs, t.LeaderEpochStarts = append(t.LeaderEpochs, -1), append(t.LeaderEpochStarts, 0)
	}
	if last := len(t.Partitions) - 1; e.Known {
		t.LeaderEpochs[last], t.LeaderEpochStarts[last] = e.Number, e.Start
	}
}

func (t *storedTopic) leaderEpoch(i int) source.LeaderEpoch {
	if len(t.LeaderEpochs) == 0 || t.LeaderEpochs[i] < 0 {
		return source.LeaderEpoch{}
	}
	return source.LeaderEpoch{Known: true, Number: t.LeaderEpochs[i], Start: t.LeaderEpochStarts[i]}
}

func (t *storedTopic) validate() error {
	n, epochs := len(t.Partitions), len(t.LeaderEpochs)
	if len(t.Offsets) != n || len(t.Origins) != n {
		return fmt.Errorf("the receipt lists %d partitions of topic %s, but %d offsets and %d origins",
			n, t.Topic, len(t.Offsets), len(t.Origins))
	}
	if epochs != len(t.LeaderEpochStarts) || (epochs != n && epochs != 0) {
		return fmt.Errorf("the receipt lists %d partitions of topic %s, but %d leader epochs with %d starts",
			n, t.Topic, epochs, len(t.LeaderEpochStarts))
	}
	return nil
}

type storedGap struct {
	Source    string       `json:"source"`
	Topic     string       `json:"topic"`
	Partition int32        `json:"partition"`
	From      int64        `json:"from"`
	Until     int64        `json:"until"`
	Cause     source.Cause `json:"cause"`
}

// MarshalJSON gives the receipt's stored form.
func (r Receipt) MarshalJSON() ([]byte, error) {
	s := storedReceipt{
		Version: receiptVersion, Job: r.Job, QueryID: r.QueryID, Definition: r.Definition,
		Writer: r.Writer, BatchID: r.BatchID, Time: r.Time.UTC(), Run: r.Run, RunEnded: r.RunEnded,
		RunRows: r.RowsBeforeRun, RunRecords: r.RecordsBeforeRun, Balanced: r.Balanced,
		Rows: r.Rows, BatchRows: r.BatchRows, Totals: r.Totals, Positions: []storedTopic{}, Refused: r.Refused,
		Skipped: r.Skipped, Rewound: r.Rewound, Replaced: r.Replaced, Provisional: storeProvisional(r.Provisional),
		RejectedRows: r.RejectedRows, Removed: r.Removed, Undone: r.Undone, StaleBelow: r.StaleBelow, State: r.State,
	}
	s.Rereads, s.Replayed, s.Edited = r.Rereads, r.Replayed, r.Edited
	for _, k := range slices.SortedFunc(maps.Keys(r.Positions), Key.Compare) {
		p := r.Positions[k]
		h := topicHeader{k.Source, k.Partition.Topic, p.TopicID, p.Epoch, p.Deleted}
		if n := len(s.Positions); n == 0 || s.Positions[n-1].topicHeader != h {
			s.Positions = append(s.Positions, storedTopic{topicHeader: h})
		}
		t := &s.Positions[len(s.Positions)-1]
		t.Partitions = append(t.Partitions, k.Partition.Index)
		t.Offsets = append(t.Offsets, p.Offset)
		t.Origins = append(t.Origins, r.Origins[k])
		t.addLeaderEpoch(p.LeaderEpoch)
	}
	for _, g := range r.Gaps {
		s.Gaps = append(s.Gaps, storedGap{g.Source, g.Partition.Topic, g.Partition.Index, g.From, g.Until, g.Cause})
	}
	return json.Marshal(s)
}

// UnmarshalJSON reads the stored form, and refuses one from a newer release.
func (r *Receipt) UnmarshalJSON(data []byte) error {
	var s storedReceipt
	err := json.Unmarshal(data, &s)
	switch {
	case s.Version > receiptVersion:
		return fmt.Errorf("the receipt has format version %d, and this release reads up to %d; upgrade Weir",
			s.Version, receiptVersion)
	case err != nil:
		return err
	case s.Version < 1:
		return errors.New("the receipt has no format version")
	}
	*r = Receipt{
		Stamp: Stamp{
			Job: s.Job, QueryID: s.QueryID, Definition: s.Definition, Writer: s.Writer,
			BatchID: s.BatchID, Time: s.Time.UTC(), Run: s.Run, RunEnded: s.RunEnded,
			RowsBeforeRun: s.RunRows, RecordsBeforeRun: s.RunRecords, Balanced: s.Balanced,
		},
		Positions: map[Key]Position{}, Origins: map[Key]int64{},
		Rows: s.Rows, BatchRows: s.BatchRows, Totals: s.Totals,
		Skipped: s.Skipped, Rewound: s.Rewound, Replaced: s.Replaced, RejectedRows: s.RejectedRows, Removed: s.Removed,
		Undone: s.Undone, StaleBelow: s.StaleBelow, Edited: s.Edited,
		Refused: append([]RefusedRows(nil), s.Refused...), Provisional: loadProvisional(s.Provisional), State: s.State,
	}
	r.Rereads, r.Replayed = s.Rereads, s.Replayed
	if s.Version == 1 {
		r.FromVersion1()
	}
	for _, t := range s.Positions {
		if err := t.validate(); err != nil {
			return err
		}
		for i, index := range t.Partitions {
			k := Key{t.Source, source.Partition{Topic: t.Topic, Index: index}}
			r.Positions[k] = Position{TopicID: t.TopicID, Offset: t.Offsets[i], LeaderEpoch: t.leaderEpoch(i), Epoch: t.Epoch, Deleted: t.Deleted}
			r.Origins[k] = t.Origins[i]
		}
	}
	for _, g := range s.Gaps {
		p := source.Partition{Topic: g.Topic, Index: g.Partition}
		r.Gaps = append(r.Gaps, Gap{g.Source, source.Gap{Partition: p, From: g.From, Until: g.Until, Cause: g.Cause}})
	}
	return nil
}
