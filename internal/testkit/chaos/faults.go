//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"time"
)

// A kind is a kind of fault.
type kind string

const (
	kill      kind = "SIGKILL"
	killTwice kind = "SIGKILL, and again in recovery"
	wipe      kind = "SIGKILL, and its local cache wiped"
	terminate kind = "SIGTERM"
	pause     kind = "pause"
	// takeover counts as rivalry where the new copy cannot commit until the old one wakes.
	takeover kind = "pause, woken after a takeover"
	rivalry  kind = "pause, woken beside a second copy"
	fullDisk kind = "full disk"
	crash    kind = "hard restart"
	restart  kind = "graceful restart"

	// These hold a job in mid-batch while Spark changes its table.
	sparkOptimize kind = "Spark's OPTIMIZE"
	sparkMerge    kind = "Spark's MERGE"
	sparkVacuum   kind = "Spark's VACUUM"

	// These destroy data, so a job must stop until someone accepts that.
	deletion kind = "deleted"
	expiry   kind = "unread records expire"
	election kind = "unclean election"
)

var sparkTurns = []kind{sparkOptimize, sparkMerge, sparkVacuum}

// outputs is the target of a deletion.
const outputs = "outputs"

// A fault is one to inject. The seed fixes all of it, but not what the
// processes are doing when it comes.
type fault struct {
	// target is the name of a job or a server.
	target string
	kind   kind
	// share is how far into a batch the fault comes.
	share float64
	// length is that of a pause.
	length time.Duration
	// dice settles whatever else the kind leaves open.
	dice int
}

func (f fault) String() string { return fmt.Sprintf("%s: %s", f.target, f.kind) }

// slow reports whether a fault takes SeaweedFS 20 to 50 seconds to get over, or
// waits as long for Spark.
func (f fault) slow() bool {
	return f.target == store && f.kind != pause || slices.Contains(sparkTurns, f.kind)
}

// destroys reports whether a fault belongs in a round of stops.
func (f fault) destroys() bool { return f.kind == deletion || f.kind == expiry || f.kind == election }

// everyFault returns the faults of a round of jobs, or those that match only.
// A long round has each kind twice for each target, and the slow ones once. A
// short round has each once, and of the slow ones of SeaweedFS only the hard restart.
func everyFault(jobs []spec, only string, long, withSpark bool) ([]fault, error) {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return nil, fmt.Errorf("-only: %w", err)
	}
	var all []fault
	add := func(target string, kinds ...kind) {
		for _, k := range kinds {
			switch f := (fault{target: target, kind: k}); {
			case !pattern.MatchString(f.String()):
			case long && !f.slow():
				all = append(all, f, f)
			case long || !f.slow() || k == crash || target != store || only != "":
				all = append(all, f)
			}
		}
	}
	for _, s := range jobs {
		add(s.name, kill, killTwice, terminate, pause, takeover)
		// A job on S3 has its checkpoint there too.
		if !s.uses(store) || s.caches() {
			add(s.name, fullDisk)
		}
		if s.caches() {
			add(s.name, wipe)
		}
		if withSpark && s.holds(latestRows) {
			add(s.name, sparkTurns...)
		}
	}
	add(kafka, crash, restart, pause)
	if slices.ContainsFunc(jobs, spec.survivesReset) {
		add(kafka, expiry, election)
		add(outputs, deletion)
	}
	for _, name := range []string{postgres, mariadb, store} {
		if slices.ContainsFunc(jobs, func(s spec) bool { return s.uses(name) }) {
			add(name, crash, restart, pause, fullDisk)
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("-only %q matches no fault; they have names such as %q", only, fault{target: postgres, kind: crash})
	}
	return all, nil
}

// deal shuffles the faults, and settles their details.
func deal(all []fault, seed uint64) []fault {
	random, dealt := rand.New(rand.NewPCG(seed, 0)), slices.Clone(all)
	random.Shuffle(len(dealt), func(a, b int) { dealt[a], dealt[b] = dealt[b], dealt[a] })
	for i := range dealt {
		f := &dealt[i]
		f.share, f.length, f.dice = 1.1*random.Float64(), time.Duration(100+random.IntN(1400))*time.Millisecond, random.IntN(1<<20)
	}
	return dealt
}
