package main

import (
	"fmt"
	"slices"
)

// A figure is what a target compares.
type figure struct {
	name string
	of   func(result) float64
}

var (
	speed     = figure{"Records/s", func(r result) float64 { return 1 / r.Seconds }}
	peak      = figure{"Peak memory", func(r result) float64 { return r.PeakBytes }}
	fileSize  = figure{"File size", func(r result) float64 { return r.bytes }}
	batchTime = figure{"Time a batch", func(r result) float64 { return r.batchMillis }}
)

// A target bounds Weir's figure in the rows of a name, as a multiple of a peer's.
// If the peer is Weir, its figure is from the plain row.
type target struct {
	row    string
	figure figure
	peer   system
	// least is for speed, and most for the other figures.
	least, most float64
}

var targets = []target{
	{row: "events", figure: speed, peer: spark, least: 10},
	{row: "events", figure: speed, peer: native, least: 3.5},
	{row: "events", figure: peak, peer: spark, most: 0.1},
	{row: "shuffled", figure: speed, peer: spark, least: 7},
	{row: "shuffled", figure: peak, peer: spark, most: 0.1},
	{row: "nested", figure: speed, peer: spark, least: 7},
	{row: "nested", figure: peak, peer: spark, most: 0.1},
	{row: "events", figure: fileSize, peer: spark, most: 1.1},
	{row: "shuffled", figure: fileSize, peer: spark, most: 1.1},
	{row: "nested", figure: fileSize, peer: spark, most: 1.1},
	{row: "aggregate", figure: speed, peer: spark, least: 12},
	{row: "groups", figure: speed, peer: spark, least: 6},
	{row: "lookup", figure: speed, peer: spark, least: 8},
	{row: "upsert", figure: speed, peer: spark, least: 7},
	{row: "small", figure: batchTime, peer: spark, most: 1.0 / 30},
	{row: "partitions", figure: speed, peer: weir, least: 0.7},
}

// scorecard has a line for each target that the outcomes can decide.
func scorecard(outcomes []outcome) string {
	card := table{head: "Row | Weir's figure | Against | Measured | Target | Result"}
	for _, t := range targets {
		for _, o := range outcomes {
			base, against := o, t.peer.title()
			if t.peer == weir {
				base, _ = plain(o, outcomes)
				against = fmt.Sprintf("Weir, %d partitions", base.partitions)
			}
			ours, ran := o.results[weir]
			theirs, peerRan := base.results[t.peer]
			if o.name != t.row || !ran || !peerRan {
				continue
			}
			got := t.figure.of(ours) / t.figure.of(theirs)
			bound, met := fmt.Sprintf("At least %.3g×", t.least), got >= t.least
			if t.most > 0 {
				bound, met = fmt.Sprintf("At most %.3g×", t.most), got <= t.most
			}
			result := "**Missed**"
			if met {
				result = "Met"
			}
			card.add(o.title, t.figure.name, against, fmt.Sprintf("%#.3g×", got), bound, result)
		}
	}
	return card.String()
}

// floors sets Weir's CPU time beside that of only fetching and decompressing.
func floors(outcomes []outcome) string {
	t := table{head: "Row | Only fetching and decompressing with | Records/s | CPU µs a record | Share of Weir's CPU time"}
	for _, o := range outcomes {
		for _, s := range slices.DeleteFunc(slices.Clone(o.systems), system.writes) {
			r, ran := o.results[s]
			if !ran {
				continue
			}
			n, share := float64(o.records), ""
			if whole := o.results[weir].CPUSeconds; whole > 0 {
				share = fixed(100*r.CPUSeconds/whole, 0) + "%"
			}
			t.add(o.title, s.title(), grouped(n/r.Seconds), fixed(r.CPUSeconds/n*1e6, 2), share)
		}
	}
	return t.String()
}
