package replay

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/weir/weir/sink"
)

// A Report says what a replay did, or would do.
type Report struct {
	// Letters counts the job's in the dead-letter sink, and Missing those that its receipt counts beyond them.
	Letters int64 `json:"letters"`
	Missing int64 `json:"missing,omitempty"`
	// Open counts those that some sink lacked before the replay, and StillOpen after it.
	Open      int64 `json:"open"`
	StillOpen int64 `json:"stillOpen"`
	// GivenUp counts those that were closed without their rows. The reasons still describe them.
	GivenUp int64        `json:"givenUp,omitempty"`
	Sinks   []SinkReport `json:"sinks"`
	// Reasons are those of the letters that no sink can be given.
	Reasons []Reason `json:"reasons"`
}

// A SinkReport counts the records that one sink lacked.
type SinkReport struct {
	Description string `json:"description"`
	// Replayed records became Rows, and Filtered ones now make none.
	Replayed int64 `json:"replayed"`
	Rows     int64 `json:"rows"`
	Filtered int64 `json:"filtered"`
	// Covered records need no row: a reset or a catch-up has read them again, or the sink started after them.
	Covered int64 `json:"covered"`
	// Failing records are still bad, and Held ones cannot be written safely. Both stay open, for the Reasons.
	Failing int64    `json:"failing"`
	Held    int64    `json:"held"`
	Reasons []Reason `json:"reasons"`
	// Untried says that a preview could not ask the sink whether it takes the rows.
	Untried bool `json:"untried,omitempty"`
}

// A Reason is why some letters stay open. The others' may differ from its first in numbers and quoted texts.
type Reason struct {
	Letters int64 `json:"letters"`
	// Stage is a dead letter's, or "held".
	Stage  string `json:"stage"`
	Field  string `json:"field,omitempty"`
	Reason string `json:"reason"`
	// The place of the first. Topic is empty for letters that have none.
	Source    string `json:"source,omitempty"`
	Topic     string `json:"topic,omitempty"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

const heldStage = "held"

func held(why string) *Reason { return &Reason{Stage: heldStage, Reason: why} }

// maxReasons is how many kinds of failure a sink's report tells apart.
const maxReasons = 50

// reasons sorts those of open letters into kinds.
type reasons struct {
	kinds map[Reason]*Reason
	// last spares a run of equal reasons their sorting.
	last     Reason
	lastKind *Reason
}

var particulars = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'[^']*'|\(.*\)|\d+`)

func (r *reasons) add(why Reason, k sink.Key, offset int64) {
	if r.lastKind == nil || why != r.last {
		r.last, r.lastKind = why, r.kindOf(why, k, offset)
	}
	r.lastKind.Letters++
}

func (r *reasons) kindOf(why Reason, k sink.Key, offset int64) *Reason {
	kind := why
	if why.Stage != heldStage {
		kind.Field, kind.Reason = particulars.ReplaceAllString(why.Field, ""), particulars.ReplaceAllString(why.Reason, "")
	}
	if r.kinds[kind] == nil && len(r.kinds) >= maxReasons {
		why = Reason{Stage: why.Stage, Reason: "other reasons, such as: " + why.Reason}
		kind = Reason{Stage: why.Stage}
	}
	if r.kinds[kind] == nil {
		if r.kinds == nil {
			r.kinds = map[Reason]*Reason{}
		}
		why.Source, why.Topic, why.Partition, why.Offset = k.Source, k.Partition.Topic, k.Partition.Index, offset
		r.kinds[kind] = &why
	}
	return r.kinds[kind]
}

// list has the commonest first.
func (r *reasons) list() []Reason {
	list := []Reason{}
	for _, why := range r.kinds {
		list = append(list, *why)
	}
	slices.SortFunc(list, func(a, b Reason) int {
		return cmp.Or(cmp.Compare(b.Letters, a.Letters), cmp.Compare(a.Stage, b.Stage), cmp.Compare(a.Reason, b.Reason))
	})
	return list
}
