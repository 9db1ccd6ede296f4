package transform

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform/internal/keyed"
)

// A compiler builds the plan: it leads the streams through the steps to the sinks.
type compiler struct {
	keyedCompiler
	// aggregates wait for their output modes.
	aggregates []*aggregateStep
	// sorts wait for the same.
	sorts []sortStep
	// routes has an entry for each sink.
	routes []Route
}

// A keyedCompiler compiles the steps that match rows by key: dedups and joins.
type keyedCompiler struct {
	wiring
	past flow.History
}

// Compile implements flow.Transforms.
func (t transforms) Compile(inputs []flow.Input, sinks int, past flow.History) (flow.Plan, error) {
	if len(t.Routes) > sinks {
		return nil, fmt.Errorf("the transforms have %d routes for %d sinks", len(t.Routes), sinks)
	}
	c := &compiler{}
	c.wiring = wiring{plan: &plan{keepsState: make([]bool, len(inputs))}, binder: binder{options: t.options()}, inputs: inputs}
	c.past, c.joinNames = past, slices.Clone(past.JoinNames)
	c.routes = append(slices.Clone(t.Routes), make([]Route, sinks-len(t.Routes))...)
	c.lookups = newLookups(t.Tables)
	c.params = t.Params
	c.recipe.add(t.TimeZone.String())
	var streams []*stream
	for i, in := range inputs {
		c.heads = append(c.heads, &chain{sink: flow.Shared})
		streams = append(streams, &stream{inputs: []int{i}, leads: []int{i}, schema: in.Schema, tail: c.heads[i]})
	}
	t.followChanges(streams)
	if streams = c.compileSteps(flow.Shared, Route{Steps: t.Steps}, streams); streams != nil {
		for sink, r := range c.routes {
			c.route(sink, r, streams)
		}
	}
	for _, s := range streams {
		fed := slices.ContainsFunc(c.feeds, func(inputs []bool) bool { return inputs[s.inputs[0]] })
		c.refuse(c.mistakes == nil && sinks > 0 && len(s.tail.outlets) == 0, "from",
			"no sink takes the rows of source %s; name it in a sink's from, or remove it", c.name(s))
		c.refuse(c.mistakes == nil && sinks > 0 && !fed, "", "no sink's query reads source %s; select from it, or remove it", c.name(s))
	}
	for i := 0; i < len(c.sorts) && c.mistakes == nil; i++ {
		c.sorts[i].check(&c.checker, c.outputs)
	}
	if c.mistakes == nil {
		settleModes(&c.checker, c.aggregates, c.outputs, slices.ContainsFunc(inputs, func(in flow.Input) bool { return in.Ends }))
	}
	if c.mistakes != nil {
		return nil, errors.Join(c.mistakes...)
	}
	for i, head := range c.heads {
		c.trace(head, inputs[i], map[*chain]bool{})
	}
	c.finishLookups()
	return c.plan, nil
}

// compileSteps returns the streams after the steps. It returns nil after a step
// with a mistake, since nobody knows the columns from there on.
func (c *compiler) compileSteps(sink int, r Route, streams []*stream) []*stream {
	before := len(c.mistakes)
	for i, s := range r.Steps {
		c.sink, c.step = sink, i
		switch taken := c.pick("from", s.From, streams); {
		case taken == nil:
		case s.Join != nil:
			streams = c.join(s.Join, streams)
		case s.Query != "":
			streams = lowerQuery(c, s.Query, r.Steps[i+1:], taken, streams)
		case s.Dedup != nil:
			c.dedup(s.Dedup, s.From, taken)
		case s.Watermark != nil:
			c.watermark(s.Watermark, taken)
		case len(s.Drop) > 0:
			c.drop(s.Drop, taken)
		default:
			r.Upsert.prepare(&s, taken)
			c.widen(taken, s.expressions())
			for _, one := range taken {
				c.stateless(&s, one)
			}
		}
		if len(c.mistakes) > before {
			return nil
		}
		c.recipe.addStep(r.Steps[i], c.params)
	}
	return streams
}

// route leads the streams that a sink takes through its own steps, and unions them.
func (c *compiler) route(sink int, r Route, streams []*stream) {
	c.sink, c.step = sink, -1
	defer func(shared recipe) { c.recipe = shared }(c.recipe)
	c.schemas, c.feeds = append(c.schemas, nil), append(c.feeds, make([]bool, len(c.inputs)))
	c.outputs = append(c.outputs, flow.Output{Mode: r.mode()})
	c.owners = append(c.owners, r.owner())
	var own []*stream
	for _, s := range c.pick("from", r.From, streams) {
		branch := &chain{sink: sink}
		s.tail.outlets = append(s.tail.outlets, branch)
		taken := s.at(branch)
		taken.lineage = s.lineage.branch(branch)
		own = append(own, taken)
	}
	if own == nil {
		return
	}
	if own = c.compileSteps(sink, r, own); own == nil {
		return
	}
	c.step = -1
	c.refuse(slices.ContainsFunc(own, func(s *stream) bool { return s.aggregated != own[0].aggregated }), "",
		"the sink would get both an aggregate's rows and rows that are not aggregated; give it a from")
	if !c.unite("", own) {
		return
	}
	for _, s := range own {
		for _, i := range s.inputs {
			c.feeds[sink][i] = true
		}
		switch {
		case s.lineage == nil:
		case updatesGroups(s.lineage, r):
			endGroups(&c.checker, s, r)
		default:
			checkWholeGroups(&c.checker, s, r)
			endRoute(&c.checker, s, r.Upsert)
		}
		s.tail.writes = true
	}
	c.schemas[sink], c.outputs[sink].Aggregated = own[0].schema, own[0].aggregated
	c.noteMatching(sink)
}

// noteMatching tells a sink's output of the dedups and joins that its sources' rows reach.
func (c *compiler) noteMatching(sink int) {
	output := &c.outputs[sink]
	for _, spec := range c.specs {
		fed := slices.ContainsFunc(spec.Sources, func(id string) bool {
			i := slices.IndexFunc(c.inputs, func(in flow.Input) bool { return in.ID == id })
			return i >= 0 && c.feeds[sink][i]
		})
		if !fed || spec.Sink != flow.Shared && spec.Sink != sink {
			continue
		}
		switch spec.Operator.(type) {
		case *keyed.Dedup:
			output.Deduplicated = true
		case *keyed.Join:
			output.Joined = true
		}
	}
}

// owner tells the route's state from that of equal steps on the way to another sink.
func (r Route) owner() keyed.Owner {
	text, _ := json.Marshal(Route{From: r.From, Steps: compact(r.Steps)}) // strings and numbers always encode
	return keyed.Owner{Sink: r.sinkName, Steps: fmt.Sprintf("%016x", xxh3.Hash(text))}
}
