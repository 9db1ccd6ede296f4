package transform_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform"
)

// A place is where a mistake is: the sink, the step, the key and the entry.
type place struct {
	sink, step int
	key        string
	item       int
}

func wantMistake(t *testing.T, err error, want place, phrase string) {
	t.Helper()
	m, ok := errors.AsType[*flow.Mistake](err)
	if !ok {
		t.Fatalf("got %v, want a mistake", err)
	}
	if got := (place{m.Sink, m.Step, m.Key, m.Item}); got != want || !strings.Contains(m.Error(), phrase) {
		t.Errorf("got %q at %+v, want %q at %+v", m, got, phrase, want)
	}
}

func TestAMistakeHasItsPlace(t *testing.T) {
	const shared = flow.Shared
	routes := func(list ...transform.Route) transform.Config { return transform.Config{Routes: list} }
	join := func(on ...string) transform.Config {
		return steps(transform.Step{Join: &transform.Join{Left: "a", Right: "b", On: on, Window: tenSeconds}})
	}
	backwards := dedup("id")
	backwards.Dedup.Within = -1
	for phrase, c := range map[string]struct {
		config transform.Config
		place  place
	}{
		"exactly one of":      {steps(transform.Step{Filter: "true", Drop: []string{"id"}}), place{shared, 0, "", -1}},
		"transform 2: select": {steps(derive("n", "1"), transform.Step{Select: []string{"id", "1 +"}}), place{shared, 1, "select", 1}},
		"nope": {
			steps(transform.Step{Derive: []transform.Column{{Name: "m", Expr: "1"}, {Name: "n", Expr: "nope"}}}), place{shared, 0, "derive", 1},
		},
		"two columns are called":      {steps(transform.Step{Select: []string{"id", "1 AS ID"}}), place{shared, 0, "select", -1}},
		"there is no column z":        {steps(transform.Step{Drop: []string{"x", "z"}}), place{shared, 0, "drop", 1}},
		"needs an array or a map":     {steps(transform.Step{Explode: &transform.Explode{Column: "id"}}), place{shared, 0, "explode.column", -1}},
		`no source "c"`:               {routes(transform.Route{}, transform.Route{From: []string{"a", "c"}}), place{1, -1, "from", 1}},
		"no sink takes the rows":      {routes(transform.Route{From: []string{"a"}}), place{0, -1, "from", -1}},
		"does not fit the sources":    {steps(transform.Step{From: []string{"b"}, Select: []string{"array(id) AS x"}}), place{0, -1, "", -1}},
		"must be above zero":          {steps(backwards), place{shared, 0, "dedup.within", -1}},
		"a map cannot be a key":       {steps(dedup("map(1, id)")), place{shared, 0, "dedup.key", -1}},
		"matches equal keys only":     {join("id", "id < t"), place{shared, 0, "join.on", 1}},
		"in source b, ":               {join("id", "x"), place{shared, 0, "join.on", 1}},
		"the key is STRING in source": {join("x = id"), place{shared, 0, "join.on", -1}},
	} {
		t.Run(phrase, func(t *testing.T) {
			_, err := compile(c.config, inputsOf(t, []string{"id INT, t INT, x STRING", "id INT, t INT"}), flow.History{})
			wantMistake(t, err, c.place, phrase)
		})
	}
}
