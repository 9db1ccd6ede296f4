//go:build linux

package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"text/tabwriter"
)

type count struct{ injected, inFlight int }

func (c count) plus(inFlight bool) count {
	if c.injected++; inFlight {
		c.inFlight++
	}
	return c
}

// A tally counts what the rounds have done.
type tally struct {
	all            count
	byKind, bySink map[string]count
	// records were produced, and rows compared.
	records, rows int

	// destructive counts the faults of the rounds of stops, which aim at no batch.
	destructive int

	mu    sync.Mutex
	exits map[int]int
	// stops counts the processes that ended to protect data.
	stops int
	// chores counts the runs of each, and killed those that a kill reached.
	chores, killed map[string]int
}

func newTally() *tally {
	return &tally{
		byKind: map[string]count{}, bySink: map[string]count{}, exits: map[int]int{},
		chores: map[string]int{}, killed: map[string]int{},
	}
}

func (t *tally) exit(code int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.exits[code]++
}

func (t *tally) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stops++
}

func (t *tally) chore(verb string, p *process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.chores[verb]++
	if p.killed() {
		t.killed[verb]++
	}
}

func (t *tally) addDestructive(f fault) {
	t.destructive++
	t.all = t.all.plus(false)
	t.byKind[f.String()] = t.byKind[f.String()].plus(false)
}

// add counts a blow, once its jobs' logs are complete. It was in flight if it
// came while a batch was open in the sinks or, for a full disk, failed a write.
func (t *tally) add(b blow) {
	victim, sinks, inFlight := "weir", map[string]bool{}, false
	if b.target != b.jobs[0].name {
		victim = b.target
	}
	for _, j := range b.jobs {
		busy := b.kind == fullDisk || j.shows(func(s seen) bool { return s.busyAt(b.at) })
		inFlight = inFlight || busy
		for _, o := range j.outputs {
			if victim == "weir" || victim == kafka || victim == o.place {
				sinks[o.String()] = sinks[o.String()] || busy
			}
		}
	}
	name := fmt.Sprintf("%s: %s", victim, b.kind)
	t.all, t.byKind[name] = t.all.plus(inFlight), t.byKind[name].plus(inFlight)
	for sink, busy := range sinks {
		t.bySink[sink] = t.bySink[sink].plus(busy)
	}
}

func (t *tally) print(out io.Writer) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	table := func(title string, counts map[string]count) {
		fmt.Fprintf(w, "\n%s\tInjected\tIn flight\n", title)
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(w, "%s\t%d\t%d\n", name, counts[name].injected, counts[name].inFlight)
		}
	}
	table("Fault", t.byKind)
	table("Sink", t.bySink)
	_ = w.Flush()
	fmt.Fprintf(out, "\n%d faults, %d in flight. Weir exited 1 at an outage or a full disk %d times, and 4 beside another copy %d times.\n",
		t.all.injected, t.all.inFlight, t.exits[1], t.exits[4])
	fmt.Fprintf(out, "%d of the faults destroyed data. Weir stopped for them %d times, and no restart got past a stop.\n", t.destructive, t.stops)
	for _, verb := range slices.Sorted(maps.Keys(t.chores)) {
		fmt.Fprintf(out, "weir %s ran %d times beside its jobs, and was killed in %d of them.\n", verb, t.chores[verb], t.killed[verb])
	}
	fmt.Fprintf(out, "%d records were produced and %d rows compared: none lost, repeated or changed.\n", t.records, t.rows)
}

// enough refuses a run whose faults mostly met idle jobs, since it proves little.
func (t *tally) enough() error {
	if aimed := t.all.injected - t.destructive; aimed >= 20 && 3*t.all.inFlight < aimed {
		return fmt.Errorf("only %d of %d faults came while a batch was in flight", t.all.inFlight, aimed)
	}
	return nil
}
