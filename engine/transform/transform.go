// Package transform changes a query's rows on their way to the sinks.
// docs/transforms.md describes the steps, and docs/expressions.md their Spark SQL.
//
// Pass the result of [New] as engine.Query.Transforms. A step with state, such
// as a [Dedup] or a [Join], also needs engine.Query.State, from package checkpoint/state.
package transform

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/spark/expr"
	"github.com/weir/weir/sink"
)

// A Config says what happens to a query's rows.
type Config struct {
	// Steps run in order.
	Steps []Step
	// Routes has an entry for each of the query's sinks, in their order.
	// A sink beyond its end gets every row.
	Routes []Route
	// Sources has an entry for each of the query's inputs, in their order.
	// An input beyond its end is no log of changes.
	Sources []Source
	// Tables holds those that a query can join its rows to, by name.
	Tables map[string]Table
	// TimeZone is that in which expressions read dates and times. Nil means UTC.
	TimeZone *time.Location
	// Params holds the text that :name stands for in an expression.
	Params map[string]string
	// Dir is where a relative path in an expression starts, as for from_protobuf.
	Dir string
}

// A Route is the way to one sink.
type Route struct {
	// From lists the ids of the inputs whose rows the sink gets. Empty means all.
	From []string `json:"from,omitempty"`
	// Steps are for this sink alone.
	Steps []Step `json:"steps,omitempty"`
	// Upsert is set if the sink keeps one row for each key.
	Upsert *Upsert `json:"-"`
	// OutputMode says which of an aggregate's rows the sink gets. By default it
	// is sink.Update for an upsert, and else sink.Append.
	OutputMode sink.OutputMode `json:"outputMode,omitempty"`

	// sinkKey is the key that the sink itself says it upserts by.
	sinkKey []string
	// sinkName is what the sink calls itself.
	sinkName string
}

// A Step is one transform. It sets exactly one field besides From.
type Step struct {
	// From lists the ids of the inputs whose rows the step takes. Empty means
	// all. After a join, either side's id stands for the joined rows.
	From []string `json:"from,omitempty"`

	// Filter keeps the rows for which the expression is true.
	Filter string `json:"filter,omitempty"`
	// Derive adds columns, or replaces those of the same name.
	Derive []Column `json:"derive,omitempty"`
	// Select keeps only these expressions, each with an optional AS name.
	Select []string `json:"select,omitempty"`
	// Drop removes columns by name.
	Drop    []string `json:"drop,omitempty"`
	Explode *Explode `json:"explode,omitempty"`
	Dedup   *Dedup   `json:"dedup,omitempty"`
	Join    *Join    `json:"join,omitempty"`

	Watermark *Watermark `json:"watermark,omitempty"`
	// Query is one Spark SQL SELECT, which docs/queries.md describes.
	Query string `json:"query,omitempty"`
}

// A Column is a name and the expression for its values.
type Column struct {
	Name string `json:"name"`
	Expr string `json:"expr"`
}

// Explode makes a row of each element of an array, or each entry of a map.
type Explode struct {
	// Column is an expression.
	Column string `json:"column"`
	// As names the element, or a map's key and value. By default the element
	// takes its column's place, that of an expression is called col, and a map's
	// entry key and value.
	As []string `json:"as,omitempty"`
	// Outer keeps a row that has no elements, with a null.
	Outer bool `json:"outer,omitempty"`
}

// Watermark names the column with the rows' event time, like Spark's withWatermark.
// Later steps with state follow it, unless they have an EventTime of their own.
type Watermark struct {
	// Column is a TIMESTAMP, or an aggregate's window.
	Column string `json:"column"`
	// Delay is how far a row may be behind the newest times and not be late.
	Delay time.Duration `json:"delay"`
	// IdleTimeout, unless zero, lets time move on once the step's sources have
	// been read to their ends and quiet for that long.
	IdleTimeout time.Duration `json:"idleTimeout,omitempty"`
}

// A Window says how long a [Dedup] or a [Join] remembers, in the rows' own time.
type Window struct {
	// Within is the furthest apart that two rows of one key still meet.
	// With zero, a Dedup keeps its keys for ever.
	Within time.Duration `json:"within"`
	// Lateness is how far a row may be behind the watermark and not be late.
	// Nil means Within, or zero in a step that follows a [Watermark].
	Lateness *time.Duration `json:"lateness,omitempty"`
	// DeadLetterLate sends late rows to the dead-letter sink instead of on.
	DeadLetterLate bool `json:"deadLetterLate,omitempty"`
}

// Dedup drops a row if one with its key has been passed on within the window.
type Dedup struct {
	// Key lists expressions.
	Key []string `json:"key"`
	// EventTime is an expression. By default a row's time is the column of an
	// earlier [Watermark], or else its record's timestamp.
	EventTime string `json:"eventTime,omitempty"`
	Window
}

// Join pairs the rows of two inputs that have equal keys, within the window.
type Join struct {
	// Left and Right are ids of inputs.
	Left  string `json:"left"`
	Right string `json:"right"`
	// On lists the keys: each is an expression that both sides have, or two
	// columns written "left_name = right_name".
	On []string `json:"on"`
	// EventTime has one expression for both sides, or the left's and the
	// right's. The default is that of [Dedup.EventTime].
	EventTime []string `json:"eventTime,omitempty"`
	// Outer makes it a left join.
	Outer bool `json:"outer,omitempty"`
	// Latest pairs a left row only with the newest right row that is not after it.
	Latest bool `json:"latest,omitempty"`
	// IdleTimeout is like [Watermark.IdleTimeout].
	IdleTimeout time.Duration `json:"idleTimeout,omitempty"`
	Window
}

// New returns the value for engine.Query.Transforms. It reports the mistakes
// that show without the inputs' columns, and the engine the others.
// The caller must not change what the config points to.
func New(c Config) (engine.Transforms, error) {
	k := checker{mistakes: checkTables(c.Tables)}
	k.steps(flow.Shared, c.Steps)
	for i, r := range c.Routes {
		k.steps(i, r.Steps)
	}
	if k.mistakes != nil {
		return nil, errors.Join(k.mistakes...)
	}
	return transforms{c}, nil
}

type transforms struct{ Config }

// String goes into a hash that receipts keep, so a new field is omitted at its default.
func (t transforms) String() string {
	described := struct {
		Steps    []Step            `json:"steps,omitempty"`
		Routes   []Route           `json:"routes,omitempty"`
		TimeZone string            `json:"timeZone,omitempty"`
		Params   map[string]string `json:"params,omitempty"`
	}{Steps: compact(t.Steps), Params: t.Params}
	for _, r := range t.Routes {
		// Adding a sink that takes every row is no edit.
		if len(r.From)+len(r.Steps)+len(r.OutputMode) > 0 {
			r.Steps = compact(r.Steps)
			described.Routes = append(described.Routes, r)
		}
	}
	if zone := t.TimeZone.String(); zone != "UTC" {
		described.TimeZone = zone
	}
	text, _ := json.Marshal(described) // strings and numbers always encode
	return fmt.Sprintf("transforms %s\n", text)
}

func (t transforms) options() expr.Options {
	return expr.Options{TimeZone: t.TimeZone, Dir: t.Dir, Param: func(name string) (string, bool) {
		value, ok := t.Params[name]
		return value, ok
	}}
}
