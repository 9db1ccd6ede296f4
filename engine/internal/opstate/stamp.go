package opstate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
)

// stampVersion 1 has no Waits, Groups, Also or Summary.
const stampVersion = 2

// A Stamp says which batch the state has taken last. The store keeps this JSON.
type Stamp struct {
	Version int `json:"version"`
	place
	// Also, unless nil, is where a reset that keeps the state leads.
	Also      *place      `json:"also,omitempty"`
	Watermark time.Time   `json:"watermark,omitzero"`
	Waiting   int64       `json:"waiting,omitempty"`
	Waits     []flow.Wait `json:"waits,omitempty"`
	Groups    int64       `json:"groups,omitempty"`
	// Steps is the transforms' own account of the content.
	Steps json.RawMessage `json:"steps,omitempty"`
	// Summary is nil for a job without an aggregate or rows that wait.
	Summary *sink.StateSummary `json:"summary,omitempty"`
}

// A place is where a batch ends.
type place struct {
	BatchID int64 `json:"batchId"`
	// Positions is a hash of those after the batch.
	Positions string `json:"positions"`
}

func stampOf(at *plan.Positions, r flow.Result) Stamp {
	return Stamp{Version: stampVersion, place: placeOf(at), Watermark: r.Watermark, Waiting: r.Waiting, Waits: r.Waits, Groups: r.Groups, Steps: r.Metadata}
}

func placeOf(at *plan.Positions) place {
	var text []byte
	for _, k := range plan.SortedKeys(at) {
		p := at.Positions[k]
		text = fmt.Appendf(text, "%q %q %d %q %d %d\n", k.Source, k.Partition.Topic, k.Partition.Index, p.TopicID, p.Offset, p.Epoch)
	}
	return place{at.BatchID, plan.Hash(text)}
}

// matches is false for a nil stamp.
func (s *Stamp) matches(at *plan.Positions) bool {
	is := func(p *place) bool { return p != nil && p.BatchID == at.BatchID && *p == placeOf(at) }
	return s != nil && (is(&s.place) || is(s.Also))
}

// Peek returns the stored stamp without a lock. It gives nil if the job keeps no
// state, or that cannot be read.
func (s *State) Peek(ctx context.Context) *Stamp {
	if !s.Kept() && !s.Outlined() {
		return nil
	}
	stamp, err := s.parseStamp(s.config.Place.Peek(ctx))
	if err != nil {
		// A live copy of the job may have replaced a file during the look.
		stamp, _ = s.parseStamp(s.config.Place.Peek(ctx))
	}
	if stamp != nil && stamp.Waits == nil && stamp.Waiting > 0 {
		stamp.Waits = []flow.Wait{{Rows: stamp.Waiting, Watermark: stamp.Watermark}} // version 1 names no join
	}
	return stamp
}

// parseStamp takes the result of reading a stamp's text. It gives nil for no text.
func (s *State) parseStamp(text []byte, err error) (*Stamp, error) {
	if text == nil || err != nil {
		return nil, unusable(err)
	}
	var stamp Stamp
	err = json.Unmarshal(text, &stamp)
	switch {
	case stamp.Version > stampVersion:
		return nil, fmt.Errorf("the state in %s has format version %d, and this release reads up to %d; %w",
			s.config.Place, stamp.Version, stampVersion, flow.ErrNewer)
	case err != nil:
		return nil, unusable(fmt.Errorf("the state in %s is damaged: %w", s.config.Place, err))
	}
	return &stamp, nil
}

// isSound reports whether an error leaves no doubt of the state itself.
func isSound(err error) bool {
	return errors.Is(err, sink.ErrFenced) || errors.Is(err, flow.ErrNewer) || errors.Is(err, flow.ErrUnreachable) || errors.Is(err, context.Canceled)
}

// unusable adds the remedy to an error of the store, unless the state is sound.
func unusable(err error) error {
	if err == nil || isSound(err) {
		return err
	}
	return fmt.Errorf("%w; if that cannot be mended, %s", err, history.StateRemedy)
}

// PeekSize estimates the stored state's bytes without a lock. It gives zero if they cannot be told.
func (s *State) PeekSize(ctx context.Context) int64 {
	if place, ok := s.config.Place.(flow.Sizer); ok {
		if bytes, err := place.Size(ctx); err == nil {
			return bytes
		}
	}
	return 0
}
