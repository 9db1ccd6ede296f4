package audit

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

// A world is one partition, and a sink that anyone may write.
type world struct {
	// made gives the rows that each offset made, and stored the sink's offsets.
	made   []int
	stored []int64
	// earliest is the oldest offset that the log still holds.
	earliest int64
	down     bool
	scans    int
	// definitions has that of each batch so far.
	definitions []string
}

var key = sink.Key{Source: "in", Partition: source.Partition{Topic: "t"}}

func newWorld(random *rand.Rand, offsets, mostRows int) *world {
	w := &world{made: make([]int, offsets)}
	for offset := range w.made {
		if random.IntN(10) > 0 {
			w.made[offset] = 1 + random.IntN(mostRows)
		}
		w.stored = append(w.stored, slices.Repeat([]int64{int64(offset)}, w.made[offset])...)
	}
	random.Shuffle(len(w.stored), func(i, j int) { w.stored[i], w.stored[j] = w.stored[j], w.stored[i] })
	return w
}

func (w *world) Audit(_ context.Context, r Request, judge func(Content) error) error {
	receipt := &sink.Receipt{Positions: map[sink.Key]sink.Position{key: {Offset: int64(len(w.made))}}}
	for _, n := range w.made {
		receipt.Rows += int64(n)
		receipt.Totals = receipt.Totals.Add(sink.Counts{Written: int64(min(n, 1)), Empty: int64(1 - min(n, 1))})
	}
	for i, definition := range w.definitions {
		next, err := sink.Batch{Stamp: sink.Stamp{Definition: definition}}.Next(receipt, sink.Outcome{})
		if err != nil {
			return err
		}
		if receipt.Definition = definition; i > 0 {
			receipt = next
		}
	}
	return judge(Content{Receipt: receipt, Rows: int64(len(w.stored)), Stored: r.Columns, Scan: func(_ context.Context, visit func(*Row)) error {
		w.scans++
		var row Row
		for _, offset := range w.stored {
			row = Row{Offset: offset, Partition: Unknown}
			visit(&row)
		}
		return nil
	}})
}

func (w *world) replay(_ context.Context, _ sink.Key, r source.Range, begin func() func(int64)) ([]source.Gap, error) {
	if w.down {
		return nil, errors.New("no broker answers")
	}
	row := begin()
	for offset := max(r.From, w.earliest); offset < r.Until; offset++ {
		for range w.made[offset] {
			row(offset)
		}
	}
	return []source.Gap{{From: r.From, Until: w.earliest}}, nil
}

func (w *world) run(t *testing.T, memory int64) (report SinkReport) {
	t.Helper()
	job := Job{Request: Request{Memory: memory, Columns: Columns{"offset"}}, Feeds: func(string) bool { return true }, Replay: w.replay}
	if err := Run(t.Context(), w, job, &report); err != nil {
		t.Fatal(err)
	}
	return report
}

func offsetsOf(r SinkReport, kind Kind) (all []int64) {
	for _, f := range r.List {
		for _, s := range f.Offsets {
			for offset := s.From; offset < s.Until && f.Kind == kind; offset++ {
				all = append(all, offset)
			}
		}
	}
	return all
}

func TestARowThatTakesAnothersPlaceIsNamedInAnyMemory(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 9))
		w, memory := newWorld(random, 5*pageOffsets+random.IntN(pageOffsets), 1+int(seed%2)*3), []int64{1, 3 * planeBytes, 1 << 30}[seed%3]
		if r := w.run(t, memory); len(r.List) > 0 || r.Depth != Offsets || (w.scans == 1) != (memory == 1<<30) {
			t.Fatalf("seed %d: a healthy sink gave %+v in %d scans", seed, r, w.scans)
		}
		gone, doubled := w.stored[0], w.stored[1]
		w.stored[0] = doubled
		r := w.run(t, memory)
		if r.Faults() != 2 || !slices.Equal(offsetsOf(r, MissingRows), []int64{gone}) || !slices.Equal(offsetsOf(r, RepeatedRows), []int64{doubled}) {
			t.Fatalf("seed %d: offset %d is gone and %d doubled, but got %+v", seed, gone, doubled, r.List)
		}
	}
}

func TestAnEditThatGivesAsManyRowsConvictsNobody(t *testing.T) {
	// The job's definition is empty today.
	for name, c := range map[string]struct {
		definitions []string
		faults      int64
	}{
		"never edited": {[]string{"", ""}, 2}, "not run since": {[]string{"old"}, 0}, "run since": {[]string{"old", "", ""}, 0},
	} {
		w := world{made: []int{2, 3}, stored: []int64{0, 0, 0, 1, 1}, definitions: c.definitions}
		if r := w.run(t, 1<<20); int64(r.Faults()) != c.faults || (r.Counts[NotChecked] > 0) != (c.faults == 0) {
			t.Errorf("%s: got %+v", name, r.List)
		}
		w.stored = []int64{0, 0, 1, 1, 1}
		if r := w.run(t, 1<<20); len(r.List) > 0 {
			t.Errorf("%s, with the same rows: got %+v", name, r.List)
		}
	}
}

func TestWithoutTheLogOnlyTheTotalsTellARowFromAMarker(t *testing.T) {
	for name, c := range map[string]struct {
		w    world
		want string
	}{
		"the only hole":   {world{made: []int{1, 1, 1}, stored: []int64{0, 2}, earliest: 3}, "1 row missing, at topic t partition 0 offset 1"},
		"beside a marker": {world{made: []int{1, 1, 1, 0}, stored: []int64{0, 2}, earliest: 4}, "cannot be told from markers or filtered records: topic t partition 0 offset 1, topic t partition 0 offset 3"},
		"no broker":       {world{made: []int{1, 1, 1, 0}, stored: []int64{0, 2}, down: true}, "cannot be told from markers"},
		"behind others":   {world{made: []int{1, 1, 1}, stored: []int64{0, 2, Unknown, 7}}, "1 row missing, at topic t partition 0 offset 1"},
	} {
		if r := c.w.run(t, 1<<20); r.Faults() != 1 || !strings.Contains(r.List[0].Message, c.want) {
			t.Errorf("%s: got %+v", name, r.List)
		}
	}
}

func TestFullPagesTakeNextToNoMemory(t *testing.T) {
	const pages = 200
	c := newCensus(pageID{}, pages*pageBytes+planeBytes)
	for offset := range int64(pages * pageOffsets) {
		c.add(0, offset)
	}
	if c.until != afterAllPages || c.memory != pages*pageBytes {
		t.Fatalf("the window ends at %v, with %d bytes", c.until, c.memory)
	}
	c.add(0, 5)
	if first, second := c.pages[pageID{}], c.pages[pageID{number: 1}]; first.count(5) != 2 || second.count(5) != 1 {
		t.Errorf("a repeat gave counts of %d and %d", first.count(5), second.count(5))
	}
}

func TestAReceiptThatDoesNotAddUpIsAFault(t *testing.T) {
	var r SinkReport
	r.Settle(&sink.Receipt{Positions: map[sink.Key]sink.Position{key: {Offset: 9}}, Totals: sink.Counts{Written: 8}})
	if r.Counts[BadReceipt] != 1 {
		t.Errorf("got %+v", r.List)
	}
}
