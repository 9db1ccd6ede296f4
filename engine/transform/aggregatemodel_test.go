package transform_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/engine/transform/internal/flowtest"
	"github.com/weir/weir/sink"
)

// A sample is a record of the model. Its time and its gap are in seconds.
type sample struct{ key, time, value, gap int64 }

const (
	sampleColumns = "k BIGINT, t BIGINT, v BIGINT, gap BIGINT"
	sampleCalls   = "count(*) AS n, sum(v) AS total, count(DISTINCT v) AS kinds, first(v) AS oldest, last(v) AS newest"
	endless       = math.MaxInt64
)

// A grouping is a query, and the windows that it puts a sample in.
type grouping struct {
	name, query string
	modes       []sink.OutputMode
	windows     func(s sample) [][2]int64
	sessions    bool
}

func sliding(size, slide, start int64) func(sample) [][2]int64 {
	return func(s sample) (windows [][2]int64) {
		for from := s.time; from > s.time-size; from-- {
			if (from-start)%slide == 0 {
				windows = append(windows, [2]int64{from, from + size})
			}
		}
		return windows
	}
}

func groupings() []grouping {
	by := func(column, window string) string {
		return fmt.Sprintf("SELECT unix_seconds(%s.start) AS s, unix_seconds(%[1]s.end) AS e, k, %s FROM input GROUP BY %s, k", column, sampleCalls, window)
	}
	all, final := []sink.OutputMode{sink.Append, sink.Update, sink.Complete}, []sink.OutputMode{sink.Append, sink.Complete}
	return []grouping{
		{"keys", fmt.Sprintf("SELECT 0 AS s, %d AS e, k, %s FROM input GROUP BY k", int64(endless), sampleCalls), all,
			func(sample) [][2]int64 { return [][2]int64{{0, endless}} }, false},
		{"time", fmt.Sprintf("SELECT 0 AS s, unix_seconds(ts) AS e, k, %s FROM input GROUP BY k, ts", sampleCalls), all,
			func(s sample) [][2]int64 { return [][2]int64{{0, s.time}} }, false},
		{"tumbling", by("window", "window(ts, '20 seconds')"), all, sliding(20, 20, 0), false},
		{"sliding", by("window", "window(ts, '25 seconds', '10 seconds', '-3 seconds')"), all, sliding(25, 10, -3), false},
		{"sessions", by("session_window", "session_window(ts, '6 seconds')"), final,
			func(s sample) [][2]int64 { return [][2]int64{{s.time, s.time + 6}} }, true},
		{"gaps", by("session_window", "session_window(ts, CASE gap WHEN 0 THEN '0 seconds' WHEN 1 THEN '2 seconds' ELSE '15 seconds' END)"), final,
			func(s sample) [][2]int64 {
				return [][][2]int64{nil, {{s.time, s.time + 2}}, {{s.time, s.time + 15}}}[s.gap]
			}, true},
	}
}

type groupID struct{ start, end, key int64 }

// A groupModel keeps every open group's samples, by their numbers.
type groupModel struct {
	grouping
	mode         sink.OutputMode
	samples      []sample
	groups       map[groupID][]int
	changed      map[groupID]bool
	closed, late int64
	// forgotten lists the ends of the windows that have gone, and stretches is how the state covers them.
	forgotten []int64
	stretches [][2]int64
}

func (m *groupModel) covers(end int64) bool {
	return slices.ContainsFunc(m.stretches, func(s [2]int64) bool { return end != endless && s[0] < end*1e6 && end*1e6 <= s[1] })
}

// checkStretches takes them from the metadata. They must cover every window that has gone, and no later one.
func (m *groupModel) checkStretches(f *fixture) {
	var stored struct {
		Steps []struct {
			Aggregate struct{ Forgotten [][2]int64 }
		}
	}
	f.must(json.Unmarshal(f.metadata, &stored))
	m.stretches = stored.Steps[len(stored.Steps)-1].Aggregate.Forgotten
	for _, end := range m.forgotten {
		if end != endless && (!m.covers(end) || m.covers(slices.Max(m.forgotten)+1) && slices.Max(m.forgotten) != endless) {
			f.Fatalf("the windows that end at %v have gone, and the state has %v", m.forgotten, m.stretches)
		}
	}
}

func (m *groupModel) add(s sample) {
	m.samples = append(m.samples, s)
	all := m.windows(s)
	open := slices.DeleteFunc(slices.Clone(all), func(w [2]int64) bool { return w[1] <= m.closed || m.covers(w[1]) })
	if len(open) == 0 && len(all) > 0 {
		m.late++
	}
	for _, w := range open {
		id, members := groupID{w[0], w[1], s.key}, []int{len(m.samples) - 1}
		for other, theirs := range m.groups {
			if m.sessions && other.key == s.key && other.start <= w[1] && w[0] <= other.end {
				id.start, id.end, members = min(id.start, other.start), max(id.end, other.end), append(members, theirs...)
				delete(m.groups, other)
			}
		}
		m.groups[id], m.changed[id] = append(m.groups[id], members...), true
	}
}

// finish gives the batch's rows. The watermark comes from the code under test.
func (m *groupModel) finish(r flow.Result, final bool) (rows []string) {
	if m.mode != sink.Complete && m.name != "keys" && !r.Watermark.IsZero() {
		m.closed = r.Watermark.Unix()
	}
	for id, members := range m.groups {
		closes := id.end <= m.closed || final && m.mode == sink.Append
		if m.mode == sink.Complete || m.mode == sink.Update && m.changed[id] || m.mode == sink.Append && closes {
			rows = append(rows, m.row(id, members))
		}
		if closes {
			m.forgotten = append(m.forgotten, id.end)
			delete(m.groups, id)
		}
	}
	clear(m.changed)
	return rows
}

func (m *groupModel) row(id groupID, members []int) string {
	var total int64
	kinds := map[int64]bool{}
	for _, i := range members {
		total, kinds[m.samples[i].value] = total+m.samples[i].value, true
	}
	return fmt.Sprintf("%d,%d,%d,%d,%d,%d,%d,%d", id.start, id.end, id.key, len(members), total, len(kinds),
		m.samples[slices.Min(members)].value, m.samples[slices.Max(members)].value)
}

// A groupRun gives one partition's samples to a plan, in attempts of any shape.
type groupRun struct {
	*fixture
	config transform.Config
	random *rand.Rand
}

func (g *groupRun) attempt(samples []sample, final, commit bool) (rows []string, r flow.Result) {
	if g.random.IntN(3) == 0 {
		g.compileEnding(g.config, sampleColumns)
	}
	b := flow.Batch{
		ID: g.batch, Time: batchTime, Store: g.store, Metadata: g.metadata, Partitions: []sink.Key{flowtest.Key("a")},
		Outlook: flow.Outlook{Final: final}, Memory: []int64{1, 1 << 22}[g.random.IntN(2)],
	}
	for range 1 + g.random.IntN(4) {
		b.Workers = append(b.Workers, &flowtest.Worker{})
	}
	a, err := g.plan.Begin(b)
	g.must(err)
	defer a.Close()
	for at := 0; at < len(samples); {
		piece := samples[at:min(len(samples), at+1+g.random.IntN(60))]
		var text strings.Builder
		for _, s := range piece {
			fmt.Fprintf(&text, `{"k":%d,"t":%d,"v":%d,"gap":%d}`, s.key, s.time, s.value, s.gap)
		}
		g.must(a.Push(g.random.IntN(len(b.Workers)), 0, flowtest.Rows(g.T, "a", g.inputs[0].Schema, g.next[0]+int64(at), text.String())))
		at += len(piece)
	}
	r, err = a.Finish(g.Context())
	g.must(err)
	if commit {
		g.must(a.Commit(g.Context(), []byte("stamp")))
		g.metadata, g.next[0], g.batch = r.Metadata, g.next[0]+int64(len(samples)), g.batch+1
	}
	for _, w := range b.Workers {
		rows = append(rows, w.(*flowtest.Worker).Written[0]...)
	}
	return slices.Sorted(slices.Values(rows)), r
}

// sampleBatches start before 1970. Some samples are late, and some batches end in a stray time.
func sampleBatches(random *rand.Rand) (batches [][]sample) {
	now, keys := int64(-100), []int64{3, 150}[random.IntN(2)]
	for range 8 {
		var batch []sample
		for range []int{0, 2, 45, 300}[random.IntN(4)] {
			now += random.Int64N(5) / 4
			s := sample{random.Int64N(keys), now - random.Int64N(12), random.Int64N(9), random.Int64N(3)}
			if random.IntN(25) == 0 {
				s.time -= random.Int64N(60)
			}
			batch = append(batch, s)
		}
		if random.IntN(6) == 0 {
			batch = append(batch, sample{time: now + []int64{1e6, 2e6, 1e10}[random.IntN(3)], gap: 1})
		}
		batches = append(batches, batch)
	}
	return batches
}

func TestAggregatesFollowTheirModelWithAnyWorkersMemoryAndRestarts(t *testing.T) {
	var rewinds, late int64
	for number, by := range groupings() {
		for _, mode := range by.modes {
			for seed := range uint64(3) {
				t.Run(fmt.Sprint(by.name, " ", mode, " ", seed), func(t *testing.T) {
					random := rand.New(rand.NewPCG(seed, uint64(number+len(mode))))
					g := &groupRun{fixture: &fixture{T: t, store: flowtest.NewStore(t.TempDir())}, random: random, config: onSeconds(by.query, mode)}
					g.compileEnding(g.config, sampleColumns)
					m := &groupModel{
						grouping: by, mode: mode, groups: map[groupID][]int{}, changed: map[groupID]bool{}, closed: math.MinInt64,
					}
					batches := sampleBatches(random)
					for i, batch := range batches {
						rewinds += g.check(m, batch, i == len(batches)-1)
						late += m.late
					}
					if mode == sink.Append && len(g.store.Entries) > 0 {
						t.Errorf("%d entries outlast the end", len(g.store.Entries))
					}
				})
			}
		}
	}
	if rewinds == 0 || late == 0 {
		t.Errorf("the samples made %d rewinds and %d late rows, and the test needs both", rewinds, late)
	}
}

// check runs a batch, at times after an attempt that is given up. It counts the rewinds.
func (g *groupRun) check(m *groupModel, batch []sample, final bool) int64 {
	if g.random.IntN(4) == 0 {
		g.attempt(batch, final, false)
	}
	got, r := g.attempt(batch, final, true)
	m.late = 0
	for _, s := range batch {
		m.add(s)
	}
	if want := slices.Sorted(slices.Values(m.finish(r, final))); !slices.Equal(got, want) {
		g.Fatalf("batch %d gave\n%v, want\n%v", g.batch-1, got, want)
	}
	if r.Groups != int64(len(m.groups)) || r.Late != m.late {
		g.Fatalf("batch %d has %d groups and %d late rows, want %d and %d", g.batch-1, r.Groups, r.Late, len(m.groups), m.late)
	}
	m.checkStretches(g.fixture)
	if r.Rewound {
		return 1
	}
	return 0
}

func TestAnAggregateOfWindowsLosesNoneOfThemAndWritesEachOfItsOwnOnce(t *testing.T) {
	const inner = "(SELECT window, k, count(*) AS n FROM input GROUP BY window(ts, '10 seconds'), k)"
	for i, by := range []string{"window(window, '1 minute')", "window(window_time(window), '1 minute')", "window"} {
		for seed := range uint64(6) {
			random := rand.New(rand.NewPCG(seed, uint64(i)))
			config := onSeconds("SELECT unix_seconds(window.start) AS s, sum(n) AS n FROM "+inner+" GROUP BY "+by, sink.Append)
			g := &groupRun{fixture: &fixture{T: t, store: flowtest.NewStore(t.TempDir())}, random: random, config: config}
			g.compileEnding(config, sampleColumns)
			var missing int64
			written, batches := map[int64]int{}, sampleBatches(random)
			for n, batch := range batches {
				rows, r := g.attempt(batch, n == len(batches)-1, true)
				// A late window of the second step would count once for all its samples.
				missing += int64(len(batch)) - r.Late
				for _, row := range rows {
					var start, count int64
					_, err := fmt.Sscanf(row, "%d,%d", &start, &count)
					g.must(err)
					missing, written[start] = missing-count, written[start]+1
				}
			}
			if most := slices.MaxFunc(slices.Collect(maps.Values(written)), cmp.Compare); missing != 0 || most != 1 {
				t.Errorf("%s, seed %d: %d samples are missing, and a window was written %d times", by, seed, missing, most)
			}
		}
	}
}
