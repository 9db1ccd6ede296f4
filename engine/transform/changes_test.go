package transform_test

import (
	"strings"
	"testing"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/engine/transform/internal/flowtest"
)

const changeColumns = "id INT, region STRING, body STRING, _op STRING"

// changes leads a log of changes through some steps to an upsert, and to a sink
// that appends. A question mark stands for a value that an update leaves out.
func changes(list ...transform.Step) transform.Config {
	return transform.Config{
		Steps:   list,
		Sources: []transform.Source{{Deletes: true, Unchanged: "?"}},
		Routes: []transform.Route{
			{Steps: []transform.Step{derive("gone", "_op = 'd'")}, Upsert: &transform.Upsert{Key: []string{"id"}, DeleteField: "gone"}},
			{},
		},
	}
}

func TestAFilterDeletesFromAnUpsertWhatItDropsFromALog(t *testing.T) {
	for name, sources := range map[string][]transform.Source{"with sources": changes().Sources, "without": nil} {
		t.Run(name, func(t *testing.T) {
			c := changes(transform.Step{Filter: "region = 'eu' AND id < 9"})
			c.Sources = sources
			f := newFixture(t, c, changeColumns)
			f.run(`{"id":3,"region":"eu","_op":"c"} {"id":1,"_op":"d"} {"id":2,"region":"us","_op":"u"} {"id":9,"region":"eu","_op":"c"}`)
			f.want(0, "3,eu,null,c,false 1[delete] 2[delete]")
			f.want(1, "3,eu,null,c")
		})
	}
}

func TestADeletePassesAStepThatFailsOnItAndOneThatDropsOp(t *testing.T) {
	f := newFixture(t, changes(transform.Step{Select: []string{"id", "6 DIV length(body) AS q"}}), changeColumns)
	f.run(`{"id":1,"body":"","_op":"d"} {"id":2,"body":"","_op":"c"} {"id":3,"body":"xy","_op":"c"}`)
	f.want(0, "1[delete] 3,3,c,false")
	f.wantRejected(flowtest.Rejection{Fault: flow.Fault{Sink: flow.Shared, Field: "q"}, Offset: 1, Value: "record 1"})
}

func TestNothingIsComputedFromAValueThatAnUpdateLeavesOut(t *testing.T) {
	const update = `{"id":1,"region":"eu","body":"?","_op":"u"}`
	f := newFixture(t, changes(derive("n", "length(body)")), changeColumns)
	f.run(update)
	f.want(0, "1,eu,[kept],u,[kept],false")
	f.want(1, "1,eu,?,u,null")

	f.restart(changes(transform.Step{Filter: "length(body) > 5"}), changeColumns)
	f.run(update)
	f.want(0, "1,eu,[kept],u,false[if-stored]")

	f.restart(changes(derive("both", "region || body")), changeColumns)
	f.run(update)
	f.want(0, "")
	f.want(1, "")
	const remedy = "REPLICA IDENTITY FULL"
	f.wantRejected(
		flowtest.Rejection{Fault: flow.Fault{Sink: 0, Field: "body", Reason: remedy}, Offset: 2, Value: "record 2"},
		flowtest.Rejection{Fault: flow.Fault{Sink: 1, Field: "body", Reason: remedy}, Offset: 2, Value: "record 2"},
	)
}

func TestStepsThatAnUpsertCannotFollowAreRefused(t *testing.T) {
	for phrase, c := range map[string]struct {
		step transform.Step
		key  string
	}{
		"cannot follow an explode":   {transform.Step{Explode: &transform.Explode{Column: "split(body, ',')"}}, "explode"},
		"drop a row's later changes": {dedup("id"), "dedup"},
		"time alone":                 {transform.Step{Filter: "t > unix_timestamp()"}, "filter"},
		"reads both the row and":     {transform.Step{Filter: "region = 'eu' OR _source_table = 'x'"}, "filter"},
	} {
		t.Run(phrase, func(t *testing.T) {
			_, err := compile(changes(c.step), inputsOf(t, []string{changeColumns + ", t INT, _source_table STRING"}), flow.History{})
			wantMistake(t, err, place{flow.Shared, 0, c.key, -1}, phrase)
		})
	}
}

func TestASinkThatDeletesNeedsAnUpsertAfterAStepThatDropsRows(t *testing.T) {
	filter := transform.Step{Filter: "id > 0"}
	ofB := transform.Step{From: []string{"b"}, Filter: "id > 0"}
	fromA := []transform.Route{{From: []string{"a"}}}
	for name, c := range map[string]struct {
		config  transform.Config
		refusal string
	}{
		"a shared filter":         {steps(derive("n", "1"), filter), "transform 2: filter: "},
		"its own filter":          {transform.Config{Routes: []transform.Route{{Steps: []transform.Step{filter}}}}, "sink 1: transform 1: filter: "},
		"a dedup":                 {steps(dedup("id")), "transform 1: dedup: "},
		"a join":                  {transform.Config{Steps: []transform.Step{join(true, false)}, Routes: fromA}, "transform 1: join: "},
		"no such step":            {steps(derive("n", "1")), ""},
		"another source's filter": {transform.Config{Steps: []transform.Step{ofB}, Routes: fromA}, ""},
		"another sink's filter":   {transform.Config{Routes: []transform.Route{{}, {Steps: []transform.Step{filter}}}}, ""},
		"an upsert":               {changes(filter), ""},
	} {
		transforms, err := transform.New(c.config)
		if err != nil {
			t.Fatal(err)
		}
		err = transforms.CheckDeletes(0)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.HasPrefix(err.Error(), c.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, c.refusal)
		}
	}
}

// A record's elements share its mark if values may be missing, so one that failed
// a filter would delete the rows of all.
func TestARecordIsAListOfChangesOnlyIfItLeavesOutNoValue(t *testing.T) {
	const columns = "edits ARRAY<STRUCT<id: INT, n: INT, gone: BOOLEAN>>"
	c := steps(transform.Step{Explode: &transform.Explode{Column: "edits"}}, transform.Step{Select: []string{"edits.*"}}, transform.Step{Filter: "n > 0"})
	c.Routes = []transform.Route{{Upsert: &transform.Upsert{Key: []string{"id"}, DeleteField: "gone"}}}
	f := newFixture(t, c, columns)
	f.run(`{"edits":[{"id":1,"n":1},{"id":2,"n":0},{"id":3,"gone":true}]}`)
	f.want(0, "1,1,null 2[delete] 3[delete]")

	c.Sources = []transform.Source{{Unchanged: "?"}}
	_, err := compile(c, f.inputs, flow.History{})
	wantMistake(t, err, place{flow.Shared, 0, "explode", -1}, "cannot follow an explode")
}

func TestASinksOwnStateSeesNoRowThatIsKeptOnlyForAnothersUpsert(t *testing.T) {
	c := changes(transform.Step{Filter: "6 DIV length(region) = 3"})
	c.Sources = nil
	c.Routes[1].Steps = []transform.Step{{Dedup: &transform.Dedup{Key: []string{"id"}}}}
	f := newFixture(t, c, changeColumns)
	f.run(`{"id":1,"region":"usa","_op":"c"} {"id":1,"region":"eu","_op":"u"} {"id":2,"region":"","_op":"d"}`)
	f.want(0, "1[delete] 1,eu,null,u,false 2[delete]")
	f.want(1, "1,eu,null,u")
	f.wantRejected(flowtest.Rejection{Fault: flow.Fault{Sink: flow.Shared, Reason: "filter: "}, Offset: 2, Value: "record 2"})
}
