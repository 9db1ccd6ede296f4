package rowindex

import (
	"bytes"
	"cmp"
	"context"
	"slices"
)

// Merge joins runs of like sizes, and drops entries that no longer count. Each
// entry is rewritten a logarithmic number of times. It voids every [Mark].
func (x *Index) Merge(ctx context.Context) error {
	x.dropUseless()
	runs, entries := pickRuns(x.runs)
	if len(runs) == 0 {
		return nil
	}
	var files []*File
	inputs := make([]*mergeInput, len(runs))
	for i, r := range runs {
		inputs[i] = &mergeInput{cursor: newCursor(r), slots: make([]int, len(r.files))}
		for slot, f := range r.files {
			if f != nil {
				inputs[i].slots[slot] = len(files)
				files = append(files, f)
			}
		}
	}
	err := x.addRun(ctx, files, entries, func(w *runWriter) error { return merge(inputs, w) })
	x.dropUseless()
	return err
}

// pickRuns chooses the first run that is not much larger than all smaller ones
// together, or is mostly dead, and those after it. It counts their live entries.
func pickRuns(runs []*run) (_ []*run, entries int64) {
	live := map[*run]int64{}
	for _, r := range runs {
		for _, f := range r.files {
			if f != nil {
				live[r] += f.liveRows()
			}
		}
		entries += live[r]
	}
	runs = slices.SortedFunc(slices.Values(runs), func(a, b *run) int { return cmp.Compare(live[b], live[a]) })
	for i, r := range runs {
		isSmall := len(runs)-i >= 3 && live[r] <= 2*(entries-live[r])
		if isSmall || r.entries > 4*live[r]+blockEntries {
			return runs[i:], entries
		}
		entries -= live[r]
	}
	return nil, 0
}

type mergeInput struct {
	*cursor
	// slots has the new slot for each of the run's.
	slots []int
}

func merge(inputs []*mergeInput, w *runWriter) error {
	for _, in := range inputs {
		if err := in.next(); err != nil {
			return err
		}
	}
	var value []byte
	for {
		var least *mergeInput
		for _, in := range inputs {
			if in.key != nil && (least == nil || isBefore(in.key, least.key)) {
				least = in
			}
		}
		if least == nil {
			return nil
		}
		if row, counts := least.row(); counts {
			value = appendValue(value[:0], least.slots[row.File.slot], row.Position, row.Sequence)
			if err := w.add(least.key, value); err != nil {
				return err
			}
		}
		if err := least.next(); err != nil {
			return err
		}
	}
}

func isBefore(a, b []byte) bool {
	if hashOf(a) != hashOf(b) {
		return hashOf(a) < hashOf(b)
	}
	return bytes.Compare(a, b) < 0
}
