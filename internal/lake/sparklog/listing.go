package sparklog

import (
	"slices"
	"strconv"
	"strings"
)

const (
	compactSuffix = ".compact"
	// defaultInterval is that of spark.sql.streaming.fileSink.log.compactInterval.
	defaultInterval = 10
	// maxID is the highest batch id from which Spark can derive an interval.
	maxID = 1<<31 - 2
)

// A listing is what the log's folder holds.
type listing struct {
	// ids holds every entry's, and compacts those of the compact ones, rising.
	ids, compacts []int64
	// checksums holds the entries that Hadoop has left a checksum for.
	checksums map[string]bool
}

func parseListing(names []string) listing {
	found := listing{checksums: map[string]bool{}}
	for _, name := range names {
		if of, ok := strings.CutSuffix(name, ".crc"); ok {
			found.checksums[strings.TrimPrefix(of, ".")] = true
		}
		digits, compact := strings.CutSuffix(name, compactSuffix)
		if id, err := strconv.ParseInt(digits, 10, 64); err == nil && id >= 0 && id <= maxID && strconv.FormatInt(id, 10) == digits {
			found.add(id, compact)
		}
	}
	return found
}

func (l *listing) add(id int64, compact bool) {
	insert := func(into []int64) []int64 {
		if at, there := slices.BinarySearch(into, id); !there {
			return slices.Insert(into, at, id)
		}
		return into
	}
	if l.ids = insert(l.ids); compact {
		l.compacts = insert(l.compacts)
	}
}

// Last returns the highest batch id, or -1 if there is no entry.
func (l *listing) Last() int64 {
	if len(l.ids) == 0 {
		return -1
	}
	return l.ids[len(l.ids)-1]
}

// First returns the lowest batch id, or -1 if there is no entry.
func (l *listing) First() int64 {
	if len(l.ids) == 0 {
		return -1
	}
	return l.ids[0]
}

// Begun reports whether there is an entry for readers to start from. Spark
// leaves a log without one if it takes over a folder that had none.
func (l *listing) Begun() bool { return len(l.compacts) > 0 || l.has(0) }

func (l *listing) has(id int64) bool {
	_, there := slices.BinarySearch(l.ids, id)
	return there
}

// interval is how often the log is compacted. Nothing records it, so writers
// and readers alike derive it from the names, and must agree.
func (l *listing) interval() int64 {
	switch n := len(l.compacts); {
	case n >= 2:
		return l.compacts[n-1] - l.compacts[n-2]
	case n == 1:
		return fittingInterval(l.compacts[0] + 1)
	case l.has(0):
		// Past the default, Spark was set to a longer interval. An only compact
		// entry suits readers with any setting, so the next is one.
		return max(defaultInterval, l.Last()+2)
	}
	return defaultInterval
}

// fittingInterval is the least from the default on that divides the batches.
func fittingInterval(batches int64) int64 {
	least := batches
	for d := int64(2); d*d <= batches && defaultInterval < batches/2; d++ {
		for _, divisor := range []int64{d, batches / d} {
			if batches%d == 0 && divisor >= defaultInterval {
				least = min(least, divisor)
			}
		}
	}
	return least
}

// start is the first entry that readers of the log up to a batch need.
func (l *listing) start(last int64) int64 {
	interval := l.interval()
	return max(0, (last+1)/interval*interval-1)
}

func (l *listing) isCompact(id int64) bool {
	_, there := slices.BinarySearch(l.compacts, id)
	return there
}

// missing finds an entry that readers need and would not find.
func (l *listing) missing() (name string, found bool) {
	interval := l.interval()
	for id := l.start(l.Last()); id <= l.Last(); id++ {
		if compact := (id+1)%interval == 0; !l.has(id) || l.isCompact(id) != compact {
			return entryName(id, compact), true
		}
	}
	return "", false
}

func entryName(id int64, compact bool) string {
	if compact {
		return strconv.FormatInt(id, 10) + compactSuffix
	}
	return strconv.FormatInt(id, 10)
}
