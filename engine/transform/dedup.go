package transform

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/engine/transform/internal/keyed"
	"github.com/weir/weir/internal/spark/ddl"
)

// dedup compiles the step for streams that then share one set of keys.
func (c *keyedCompiler) dedup(d *Dedup, from []string, streams []*stream) {
	texts := d.Key
	if d.EventTime != "" {
		texts = append(slices.Clone(texts), d.EventTime)
	}
	c.widen(streams, texts)
	c.narrowClocks(streams...)
	spec := newSpec(&keyed.Dedup{}, d.Window, d.EventTime == "" && anyWatermarked(streams))
	spec.Timeless = d.Within == 0
	var types string
	for i, s := range streams {
		g := c.compileGate(s, "dedup", spec, d.Key, d.EventTime, func(item int) (string, int) {
			if item == len(d.Key) {
				return "dedup.eventTime", 0
			}
			return "dedup.key", item
		})
		if g == nil || d.EventTime == "" && !spec.Timeless && !c.defaultTime(g, s, streams) {
			return
		}
		c.enter(s, g)
		own := c.keyTypes(g, "dedup.key")
		c.refuse(i > 0 && own != types, "dedup.key", "the key is %s in source %s, and %s in source %s; CAST it, or give the step a from",
			types, c.name(streams[0]), own, c.name(s))
		types = own
		c.leaveDedup(s, g)
	}
	spec.ID = "dedup"
	if len(from) > 0 {
		spec.ID += " of " + strings.Join(slices.Sorted(slices.Values(from)), ", ")
	}
	c.register(spec, fmt.Sprintf(" by %s (%s)", plain(d.Key), types))
}

// distinct passes on only the first row with each set of values: for ever, unless
// one of them is an event time. The streams have the same columns. Mistakes are
// reported at the key.
func (c *keyedCompiler) distinct(key string, streams []*stream) {
	spec := &keyed.Spec{ID: "DISTINCT", Operator: &keyed.Dedup{}, Timeless: true}
	c.narrowClocks(streams...)
	var until string
	timeColumn := (&stream{times: mergeTimes(streams)}).timeColumn()
	if timeColumn != noTime {
		// As in Spark, a row is forgotten once its repeats would be late.
		spec.Timeless, spec.Within, spec.DropLate, spec.NeverRewinds = false, time.Microsecond, true, true
		until = " until " + streams[0].schema.Field(timeColumn).Name
	}
	var all []int
	for column := range streams[0].schema.NumFields() {
		all = append(all, column)
	}
	var types string
	for _, s := range streams {
		g := c.enterAt(s, key, spec, all, timeColumn)
		if g.timing == byPick {
			g.timing = byPickOrLast
		}
		types = c.keyTypes(g, key)
		c.leaveDedup(s, g)
	}
	c.register(spec, fmt.Sprintf(" of %s (%s)", strings.Join(ddl.Names(streams[0].schema), ", "), types)+until)
}

// leaveDedup leads a stream and its lineage through a dedup.
func (c *keyedCompiler) leaveDedup(s *stream, g *gate) {
	before := s.tail
	c.leave(s, g.spec, g.input)
	if l := s.lineage; l != nil {
		l.guardGate(before)
		l.pass(passage{site: site{c.sink, c.step}, kind: "dedup", key: l.picked("key", g, g.keys)})
		l.observe(s)
	}
}
