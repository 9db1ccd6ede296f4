package keyed

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform/internal/watermark"
	"github.com/weir/weir/internal/spark/ddl"
)

// version covers the metadata, the keys and values of entry.go, and package rowcodec.
// Version 1 differs only in its clocks, which package watermark reads.
const version = 2

// Times are microseconds since the epoch.
const (
	never   = watermark.Never
	forever = watermark.Forever
)

// The metadata describes the content of a store, and is committed with it.
type metadata struct {
	Version int `json:"version"`
	// Partitions only grows: entries name a partition by its place here.
	Partitions []partition     `json:"partitions"`
	Steps      []*stepMetadata `json:"steps"`
	// Aside has the steps of a rebuild that the next attempt may resume.
	Aside []*stepMetadata `json:"aside,omitempty"`
	// Slots counts those given out. None is given out twice.
	Slots int `json:"slots"`
}

type partition struct {
	Source string `json:"source"`
	Topic  string `json:"topic"`
	Index  int32  `json:"partition"`
}

type stepMetadata struct {
	ID     string `json:"id"`
	Owner  Owner  `json:"owner,omitzero"`
	Recipe string `json:"recipe,omitempty"`
	// Query and Takes are the [Spec.Query] and the inputs' columns in the last batch of a query's join.
	Query string     `json:"query,omitempty"`
	Takes [][]string `json:"takes,omitempty"`
	// Timekeeper says that the step has clocks and no entries.
	Timekeeper bool `json:"timekeeper,omitempty"`
	// Slot decides the step's spaces.
	Slot int `json:"slot"`
	watermark.Watermark
	bounds
	Waiting int64 `json:"waiting,omitempty"`
	// Heard is the time of the last batch in which the step's sources had records.
	Heard int64 `json:"heard,omitempty"`
	// FirstTimer is the time of the oldest timer that rows may wait for, or nil.
	FirstTimer *int64 `json:"firstTimer,omitempty"`
	// Ages has an entry for each space, and Forms for each side of a join.
	Ages  [spaces]ages `json:"ages"`
	Forms [2][]form    `json:"forms"`
	// Passes has the sweep that is under way in each space.
	Passes [spaces]pass `json:"passes,omitzero"`
	// Aggregate is nil for any other step.
	Aggregate *aggregateMetadata `json:"aggregate,omitempty"`
}

// A form is a schema that stored rows have.
type form struct {
	ID      int    `json:"id"`
	Columns string `json:"columns"`
	// Newest is the time of the newest such row.
	Newest int64 `json:"newest"`
}

// The spaces of a step. A dedup has only the first.
const (
	leftSpace = iota
	rightSpace
	timerSpace
	spaces
)

const (
	firstSlot = 64
	maxSlots  = math.MaxUint16/4 - firstSlot
)

func (s *stepMetadata) space(kind int) flow.Space {
	n := 4*(firstSlot+s.Slot) + kind
	return flow.Space{byte(n >> 8), byte(n)}
}

// assignTo notes the step that goes on with this state.
func (s *stepMetadata) assignTo(spec *Spec) {
	s.Owner, s.Recipe, s.Query, s.Takes = spec.Owner, spec.Recipe, spec.Query, nil
	for i := 0; i < len(spec.Inputs) && spec.Query != ""; i++ {
		s.Takes = append(s.Takes, ddl.Names(spec.Inputs[i].Schema))
	}
}

func parseMetadata(text json.RawMessage) (*metadata, error) {
	m := &metadata{Version: version}
	if text == nil {
		return m, nil
	}
	err := json.Unmarshal(text, m)
	switch {
	case m.Version > version:
		return nil, fmt.Errorf("it has format version %d, and this release reads up to %d; %w", m.Version, version, flow.ErrNewer)
	case err == nil && slices.Contains(slices.Concat(m.Steps, m.Aside), nil):
		err = errors.New("it lists an empty step")
	}
	m.Version = version
	return m, err
}

// Fits returns an error if the metadata has a step whose state none of these can use.
func Fits(text json.RawMessage, steps []*Spec) error {
	m, err := parseMetadata(text)
	if err != nil {
		return err
	}
	stored := m.assign(steps)
	for _, old := range m.Steps {
		i := slices.Index(stored, old)
		switch {
		case old.Timekeeper:
		case i < 0:
			return fmt.Errorf("it is that of a %s, which the job no longer has", old.name())
		default:
			if err := steps[i].Operator.reads(steps[i], old); err != nil {
				return fmt.Errorf("it holds rows of the %s, in which %w", old.name(), err)
			}
		}
	}
	return nil
}

// StoredColumns gives the columns of the newest rows that the metadata tells of on each
// side of a join. For a side without rows, it gives those that are passed.
func StoredColumns(text json.RawMessage, spec *Spec, columns [2][]arrow.Field) [2][]arrow.Field {
	m, err := parseMetadata(text)
	if err != nil {
		return columns // [Fits] reports it
	}
	if s := m.assign([]*Spec{spec})[0]; s != nil {
		for side, forms := range s.Forms {
			if len(forms) == 0 {
				continue
			}
			if schema, err := ddl.Parse(forms[len(forms)-1].Columns); err == nil {
				columns[side] = schema.Fields()
			}
		}
	}
	return columns
}
