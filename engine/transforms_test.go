package engine_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/sink"
)

func derive(name, text string) transform.Step {
	return transform.Step{Derive: []transform.Column{{Name: name, Expr: text}}}
}

func TestARecordCountsOnceHoweverManyRowsItMakes(t *testing.T) {
	f := newFlowing(t, 1, "t")
	f.in.Format, f.in.SkipTombstones = f.format("xs ARRAY<INT>"), true
	letters := f.withDeadLetters()
	f.steps(transform.Step{Explode: &transform.Explode{Column: "xs"}}, derive("y", "6 DIV xs"), transform.Step{Filter: "y > 1"})
	for _, value := range []string{`{"xs":[1,2,3]}`, `{"xs":[]}`, `{"xs":[6]}`, `{"xs":[0,2,0]}`, `{`} {
		f.send("t", 0, 0, value)
	}
	f.produceRaw(0, nil)
	f.skip(0, 2)
	f.in.MaxBadRecords = &engine.BadRecordLimit{Count: 1}
	_ = f.fail("more bad records than maxBadRecords: 1 allows, at least 2")
	f.in.MaxBadRecords.Count = 2
	f.run()
	f.want(f.out, "xs,y", "1,6 2,3 2,3 3,2")
	f.want(letters, "offset,stage,field", "3,transform,y 4,decode,<nil>")
	wantEqual(t, "the raw record", letters.cells("offset", "value")[0], "3,"+base64.StdEncoding.EncodeToString([]byte(`{"xs":[0,2,0]}`)))
	for _, s := range []*memSink{f.a, letters.memSink} {
		f.wantTotals(s, sink.Counts{Written: 1, Filtered: 3, Rejected: 2, Empty: 2})
	}
	wantEqual(t, "rows", f.a.receipts["job"].Rows, 4)
}

func TestExplodeTakesMapsExpressionsAndEmptyValues(t *testing.T) {
	for _, c := range []struct {
		transform.Explode
		columns, want string
	}{
		{transform.Explode{Column: "m"}, "id,key,value", "1,a,1 1,b,<nil>"},
		{transform.Explode{Column: "m", As: []string{"k", "v"}, Outer: true}, "id,k,v", "1,a,1 1,b,<nil> 2,<nil>,<nil> 3,<nil>,<nil>"},
		{transform.Explode{Column: "s.xs", Outer: true}, "id,xs", "1,<nil> 1,map[n:5] 2,<nil> 3,<nil>"},
		{transform.Explode{Column: "array(id)"}, "id,col", "1,1 2,2 3,3"},
		{transform.Explode{Column: "array(id, 9)", As: []string{"id"}}, "id", "1 2 3 9 9 9"},
	} {
		f := newFlowing(t, 1, "t")
		f.in.Format = f.format("id INT, m MAP<STRING, INT>, s STRUCT<xs: ARRAY<STRUCT<n: INT>>>")
		for _, value := range []string{`{"id":1,"m":{"a":1,"b":null},"s":{"xs":[{"n":5},null]}}`, `{"id":2,"m":{},"s":{"xs":[]}}`, `{"id":3}`} {
			f.send("t", 0, 0, value)
		}
		f.steps(transform.Step{Explode: &c.Explode})
		f.run()
		f.want(f.out, c.columns, c.want)
	}
}

func TestExplodeDoesNotRepeatALargeRecordAllAtOnce(t *testing.T) {
	f := newFlowing(t, 1, "t")
	f.in.Format = f.format("text STRING, xs ARRAY<INT>")
	large := fmt.Sprintf(`{"text":"%s","xs":[%s1]}`, strings.Repeat("x", 300_000), strings.Repeat("1,", 99))
	f.send("t", 0, 0, large)
	explode := transform.Step{Explode: &transform.Explode{Column: "xs", As: []string{"x"}}}
	f.steps(explode, transform.Step{Select: []string{"x + length(text) AS n"}})
	f.run()
	f.want(f.out, "n", strings.TrimSpace(strings.Repeat("300001 ", 100)))
	wantEqual(t, "the most rows at once", f.out.largest, 4)
	f.wantTotals(f.a, sink.Counts{Written: 1})

	// A column that no later step reads is not repeated at all.
	f.send("t", 0, 0, large)
	f.steps(explode, transform.Step{Filter: "x > 0"}, transform.Step{Drop: []string{"text", "xs"}})
	f.run()
	wantEqual(t, "the most rows at once", f.out.largest, 100)
}

func TestASinksOwnFailuresBecomeLettersOnceWhereverTheJobCrashes(t *testing.T) {
	for crash := range 3 {
		f := newFlowing(t, 1, "t", "u")
		letters := f.withDeadLetters()
		f.Sinks = []sink.Sink{f.out, f.other}
		f.configure(transform.Config{Routes: []transform.Route{{From: []string{"t"}, Steps: []transform.Step{derive("y", "1 / t")}}}})
		f.event("t", 0, 1, 0)
		f.event("t", 0, 1, 2)
		f.event("u", 0, 1, 0)
		f.crashAt([]*memSink{f.a, f.b, letters.memSink}[crash], 0)
		f.run()
		f.want(f.out, "id,y", "1,0.5")
		f.want(f.other, "id,y", "0,<nil> 1,<nil> 2,<nil>")
		f.want(letters, "source,offset,stage,sink", "t,0,transform,sink a")
		f.wantTotals(f.a, sink.Counts{Written: 1, Filtered: 1, Rejected: 1})
		f.wantTotals(f.b, sink.Counts{Written: 3})
	}
}

func TestAReplaySeesTheBatchsOwnTime(t *testing.T) {
	f := newFlowing(t, 1, "t")
	f.Sinks = []sink.Sink{f.out, f.other}
	f.steps(derive("now", "CAST(unix_millis(current_timestamp()) AS STRING)"))
	f.event("t", 0, 1, 0)
	f.crashAt(f.b, 0)
	time.Sleep(2 * time.Millisecond)
	f.run()
	for _, s := range []*letterSink{f.out, f.other} {
		f.want(s, "now", fmt.Sprint(f.a.receipts["job"].Time.UnixMilli()))
	}
}

func TestEditedTransformsStopABatchThatOnlySomeSinksHave(t *testing.T) {
	f := newFlowing(t, 1, "t")
	f.Sinks = []sink.Sink{f.out, f.other}
	f.steps(transform.Step{Filter: "t > 1"})
	f.event("t", 0, 1, 2)
	f.crashAt(f.b, 0)
	f.steps(transform.Step{Filter: "t > 2"})
	_ = f.fail("the job was edited while batch 0 is in some sinks")
}

func TestANewerSchemaRecompilesTheStepsAndFitsTheRowsThatWait(t *testing.T) {
	f := newFlowing(t, 1, "left", "right")
	f.in.Format = versioned(0)
	join := leftJoin(window(10, 0))
	join.Join.On = []string{"id = k"}
	f.steps(transform.Step{From: []string{"left"}, Select: []string{"id", "user", "to_json(struct(*)) AS whole"}}, join)
	f.send("left", 0, 100, `{"id":1,"user":{"name":"old"}}`)
	f.run()
	f.send("left", 0, 101, `{"id":2,"user":{"name":"new","email":"e"}}`)
	f.event("right", 0, 1, 102)
	f.event("right", 0, 2, 102)
	f.run()
	f.wantLog("a newer schema adds user.email")
	f.want(f.out, "user,whole", `map[email:<nil> name:old],{"id":1,"user":{"name":"old"}} map[email:e name:new],{"id":2,"user":{"name":"new","email":"e"}}`)
}

func TestAQueryThatCannotRunItsTransformsIsInvalid(t *testing.T) {
	f := newFlowing(t, 1, "t")
	f.steps(transform.Step{Filter: "true"}, transform.Step{Filter: "nope"})
	wantEqual(t, "invalid", errors.Is(f.fail("transform 2: filter: column 1 of the expression"), engine.ErrInvalidQuery), true)
	late := window(1, 1)
	late.DeadLetterLate = true
	f.steps(dedupStep(late, "k"))
	_ = f.fail("no dead-letter sink")
	f.State = nil
	_ = f.fail("needs the query's State")
	_, err := transform.New(transform.Config{Steps: []transform.Step{{}, dedupStep(window(-1, 0))}})
	f.wantError(err, "transform 1: a step needs exactly one", "transform 2: dedup.within: must be above zero", "dedup.key: needs at least one")
}

type deletingSink struct{ *letterSink }

func (deletingSink) Deletes() bool { return true }

func TestAFilterBeforeASinkThatDeletesNeedsAnUpsertOnItsRoute(t *testing.T) {
	f := newFlowing(t, 1, "t")
	f.in.Format, f.Sinks[0] = f.format("id INT, region STRING, gone BOOLEAN"), deletingSink{f.out}
	f.send("t", 0, 0, `{"id":1,"gone":true}`)
	c := transform.Config{Steps: []transform.Step{{Filter: "region = 'eu'"}}}
	f.configure(c)
	wantEqual(t, "invalid", errors.Is(f.fail("transform 1: filter: sink 1 deletes rows", "Upsert"), engine.ErrInvalidQuery), true)
	c.Routes = []transform.Route{{Upsert: &transform.Upsert{Key: []string{"id"}, DeleteField: "gone"}}}
	f.configure(c)
	f.run()
	f.want(f.out, "id,gone", "1,true")
}
