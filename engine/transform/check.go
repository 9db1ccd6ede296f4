package transform

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/spark/expr/syntax"
	"github.com/weir/weir/internal/spark/query"
)

const (
	// maxStateful bounds a job's steps with state, which share its memory.
	maxStateful = 16
	noItem      = -1
)

// A checker collects mistakes, each at the step in hand.
type checker struct {
	sink, step int
	mistakes   []error
	stateful   int
}

func (k *checker) report(key string, item int, err error) {
	m := &flow.Mistake{Sink: k.sink, Step: k.step, Key: key, Item: item, Err: err}
	// A step that takes several streams would repeat its mistake.
	if !slices.ContainsFunc(k.mistakes, func(other error) bool { return other.Error() == m.Error() }) {
		k.mistakes = append(k.mistakes, m)
	}
}

func (k *checker) refuse(wrong bool, key, format string, args ...any) {
	if wrong {
		k.report(key, noItem, fmt.Errorf(format, args...))
	}
}

func (k *checker) parse(key string, texts ...string) {
	for i, text := range texts {
		if _, err := syntax.Parse(text); err != nil {
			k.report(key, i, err)
		}
	}
}

func (k *checker) steps(sink int, steps []Step) {
	for i, s := range steps {
		k.sink, k.step = sink, i
		kinds := []bool{s.Filter != "", len(s.Derive) > 0, len(s.Select) > 0, len(s.Drop) > 0, s.Explode != nil, s.Dedup != nil, s.Join != nil,
			s.Watermark != nil, s.Query != ""}
		if len(slices.DeleteFunc(kinds, func(set bool) bool { return !set })) != 1 {
			k.report("", noItem, errors.New("a step needs exactly one of filter, derive, select, drop, explode, watermark, dedup, join and query"))
			continue
		}
		switch {
		case s.Filter != "":
			k.parse("filter", s.Filter)
		case s.Query != "":
			if _, err := query.Parse(s.Query); err != nil {
				k.report(queryKey, noItem, err)
			}
		case s.Explode != nil:
			k.parse("explode.column", s.Explode.Column)
			k.refuse(slices.Contains(s.Explode.As, ""), "explode.as", "a name is empty")
		case s.Dedup != nil:
			k.dedupWindow(s.Dedup)
			k.refuse(len(s.Dedup.Key) == 0, "dedup.key", "needs at least one column")
			k.parse("dedup.key", s.Dedup.Key...)
			if s.Dedup.EventTime != "" {
				k.parse("dedup.eventTime", s.Dedup.EventTime)
			}
		case s.Watermark != nil:
			k.refuse(unquoted(s.Watermark.Column) == "", "watermark.column", "needs a column's name")
			k.refuse(s.Watermark.Delay < 0, "watermark.delay", "must not be negative")
			k.refuse(s.Watermark.IdleTimeout < 0, "watermark.idleTimeout", "must not be negative")
		case s.Join != nil:
			k.refuse(s.Join.IdleTimeout < 0, "join.idleTimeout", "must not be negative")
			k.window("join", s.Join.Window)
			k.refuse(len(s.From) > 0, "from", "a join names its sources with left and right; remove this key")
			k.refuse(len(s.Join.On) == 0, "join.on", "needs at least one column")
			k.refuse(len(s.Join.EventTime) > 2, "join.eventTime", "takes one entry for both sides, or the left's and the right's")
			k.parse("join.on", s.Join.On...)
			k.parse("join.eventTime", s.Join.EventTime...)
		default:
			k.parse("select", s.Select...)
			k.derived(s.Derive)
		}
	}
}

func (k *checker) derived(columns []Column) {
	seen := map[string]bool{}
	for i, c := range columns {
		if _, err := syntax.Parse(c.Expr); err != nil {
			k.report("derive", i, err)
		} else if strings.TrimSpace(c.Name) == "" || seen[strings.ToLower(c.Name)] {
			k.report("derive", i, fmt.Errorf("the name %q is empty or repeats another; give each column its own", c.Name))
		}
		seen[strings.ToLower(c.Name)] = true
	}
}

func (k *checker) dedupWindow(d *Dedup) {
	if d.Within != 0 {
		k.window("dedup", d.Window)
		return
	}
	const timeless = "has no meaning without within, since the keys are then kept for ever; remove it, or set within"
	k.refuse(d.EventTime != "", "dedup.eventTime", timeless)
	k.refuse(d.Lateness != nil, "dedup.lateness", timeless)
	k.refuse(d.DeadLetterLate, "dedup.onLate", timeless)
}

func (k *checker) window(kind string, w Window) {
	k.refuse(w.Within < time.Microsecond, kind+".within", "must be above zero")
	k.refuse(w.Lateness != nil && *w.Lateness < 0, kind+".lateness", "must not be negative")
}

// blameSide says which source the mistakes from some index on are about.
func (k *checker) blameSide(first int, id string) {
	for _, err := range k.mistakes[first:] {
		if m, ok := errors.AsType[*flow.Mistake](err); ok {
			m.Err = fmt.Errorf("in source %s, %w", id, m.Err)
		}
	}
}
