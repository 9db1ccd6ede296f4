package main

import (
	"fmt"
	"slices"
	"strings"
)

var chartedRows = []string{"events", "shuffled", "nested"}

// The chart's measures, in pixels.
const (
	labelsWidth = 200
	panelWidth  = 310
	longestBar  = 220
	lineHeight  = 22
	headHeight  = 44
	rowGap      = 14
)

// The chart brings its own background, since a page's theme need not be the
// one that the browser reports to an image.
const chartStart = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="system-ui, sans-serif" font-size="13">
<title>Records a second and peak memory of Weir and its peers</title>
<style>
.ground { fill: #fff } text { fill: #1f2328 } .head { font-weight: 600 } .weir { fill: #0969da } .peer { fill: #8c959f }
@media (prefers-color-scheme: dark) { .ground { fill: #0d1117 } text { fill: #e6edf3 } .weir { fill: #4493f8 } .peer { fill: #6e7681 } }
</style>
<rect class="ground" width="%[1]d" height="%[2]d" rx="6"/>
`

var panels = [...]string{"Records a second (more is better)", "Peak memory, MB (less is better)"}

// chart draws the main rows as SVG, with one scale for each panel. It returns
// nothing if none of them ran.
func chart(outcomes []outcome) string {
	type line struct {
		y      int
		system system
		values [len(panels)]float64
	}
	var lines []line
	var largest [len(panels)]float64
	var body strings.Builder
	text := func(x, y int, attributes, s string) {
		fmt.Fprintf(&body, "<text x=\"%d\" y=\"%d\"%s>%s</text>\n", x, y+13, attributes, s)
	}
	y := headHeight
	for _, o := range outcomes {
		writers := o.writers()
		if !slices.Contains(chartedRows, o.name) || len(writers) == 0 {
			continue
		}
		text(16, y, ` class="head"`, o.title)
		for _, s := range writers {
			r := o.results[s]
			lines = append(lines, line{y, s, [...]float64{float64(o.records) / r.Seconds, r.PeakBytes / 1e6}})
			for i, v := range lines[len(lines)-1].values {
				largest[i] = max(largest[i], v)
			}
			text(labelsWidth-10, y, ` text-anchor="end"`, s.title())
			y += lineHeight
		}
		y += rowGap
	}
	if len(lines) == 0 {
		return ""
	}
	for i, title := range panels {
		x := labelsWidth + i*panelWidth
		text(x, 14, ` class="head"`, title)
		for _, l := range lines {
			class, width := "peer", max(1, int(l.values[i]/largest[i]*longestBar+0.5))
			if l.system == weir {
				class = "weir"
			}
			fmt.Fprintf(&body, "<rect class=%q x=\"%d\" y=\"%d\" width=\"%d\" height=\"17\"/>\n", class, x, l.y, width)
			text(x+width+6, l.y, "", grouped(l.values[i]))
		}
	}
	return fmt.Sprintf(chartStart, labelsWidth+len(panels)*panelWidth, y) + body.String() + "</svg>\n"
}
