package expr

import (
	"regexp"
	"slices"
	"time"
)

// This file knows the operations that plainly give different results for
// different values. Any other counts as one that may not.

// A Kept is an input column whose different values give a result different values.
type Kept struct {
	Input int
	// Member says that this holds only of one of the column's fields.
	Member bool
	// Grain, unless zero, says that it holds only of times at least that far apart.
	Grain time.Duration
}

// A keeping says of a node what [Kept] says of a result.
type keeping struct {
	of     *node
	member bool
	grain  time.Duration
}

// Keeps lists the inputs whose values one of the program's columns tells apart.
func (p *Program) Keeps(column int) (kept []Kept) {
	seen := map[keeping]bool{}
	var walk func(k keeping)
	walk = func(k keeping) {
		if seen[k] {
			return
		}
		seen[k] = true
		if k.of.column != nil {
			kept = append(kept, Kept{*k.of.column, k.member, k.grain})
		}
		for _, next := range k.of.keeps {
			if !k.member {
				walk(keeping{next.of, next.member, max(k.grain, next.grain)})
			}
		}
	}
	walk(keeping{of: p.columns[column]})
	return kept
}

// keep notes that n tells apart the values of x.
func (n *node) keep(x *node, grain time.Duration) {
	if n != x {
		n.keeps = append(n.keeps, keeping{of: x, grain: grain})
	}
}

const wholeDay = 24 * time.Hour

// inUTC reports whether no local time comes twice.
func (b *binder) inUTC() bool { return b.TimeZone.String() == "UTC" }

// dayGrain is how far apart times must be to fall on different local days.
func (b *binder) dayGrain() time.Duration {
	if b.inUTC() {
		return wholeDay
	}
	return 2 * wholeDay
}

// castGrain reports whether a cast tells values apart. A value that fails takes no other's place.
func (b *binder) castGrain(from, to *typ) (grain time.Duration, ok bool) {
	switch {
	case from.integral() && to.integral() && from.kind < to.kind, from.is(kByte, kShort, kInt, kFloat) && to.kind == kDouble,
		from.kind == kBool && to.numeric(), from.kind == kString && to.kind == kBinary, from.kind == kDate && to.temporal(),
		to.kind == kString && (from.numeric() || from.is(kBool, kDate, kNTZ)):
		return 0, true
	case from.temporal() && to.kind == kDate:
		return b.dayGrain(), true
	case from.temporal() && to.is(kString, kNTZ, kTimestamp):
		return 0, b.inUTC()
	case b.try:
		return 0, false
	case from.kind == kTimestamp && to.integral():
		return time.Second, true
	case from.kind == kDecimal && (to.kind == kDecimal || to.integral()):
		return 0, from.scale <= to.scale
	}
	return 0, from.integral() && (to.integral() || to.kind == kDecimal) || from.kind == kBinary && to.kind == kString
}

var unixGrains = map[string]time.Duration{
	"unix_timestamp": time.Second, "to_unix_timestamp": time.Second, "unix_seconds": time.Second, "unix_millis": time.Millisecond, "unix_micros": 0,
}

// noteKept is for a call's result n. It looks at calls whose other arguments are constants.
func (b *binder) noteKept(n *node, name string, args []*node) *node {
	varying := slices.DeleteFunc(slices.Clone(args), func(a *node) bool { return a.value != nil && !a.value.null[0] })
	if len(varying) != 1 {
		return n
	}
	x := varying[0]
	grain, ok := unixGrains[name]
	ok = ok && x.typ.kind == kTimestamp
	switch name {
	case "unix_date":
		ok = x.typ.kind == kDate
	case "concat", "||":
		ok = n.typ.kind == kString && (x.typ.integral() || x.typ.is(kString, kDate))
	case "+", "-":
		ok = x.typ.integral() && n.typ.integral() || len(args) == 2 && x == args[0] && b.shiftsEvenly(x, args[1])
	case "date_format":
		if x.typ.kind == kTimestamp && args[1].typ.kind == kString {
			grain, ok = b.patternGrain(args[1].value.texts[0])
		}
	}
	if ok {
		n.keep(x, grain)
	}
	return n
}

// shiftsEvenly reports whether a constant moves every time by the same amount. Whole days are local ones.
func (b *binder) shiftsEvenly(x, by *node) bool {
	if !x.typ.is(kNTZ, kTimestamp) || by.typ.kind != kMicros {
		return false
	}
	return b.inUTC() || by.value.ints[0]/wholeDay.Microseconds() == 0
}

var sortablePattern = regexp.MustCompile(`^yyyy[-/.]?MM[-/.]?dd(?:(?:[- _]|'T')?(HH)(?::?(mm)(?::?(ss))?)?)?`)

// patternGrain is for the patterns that go from the year down.
func (b *binder) patternGrain(pattern string) (grain time.Duration, ok bool) {
	found := sortablePattern.FindStringSubmatch(pattern)
	if found == nil {
		return 0, false
	}
	grain = b.dayGrain()
	for i, finer := range []time.Duration{time.Hour, time.Minute, time.Second} {
		if found[i+1] != "" && b.inUTC() {
			grain = finer
		}
	}
	return grain, true
}
