// Package compact keeps a table's files few, whatever its format. It decides which
// files to merge and when, and copies their rows. The format supplies the list of
// files, reads them, and commits the result.
package compact

import (
	"cmp"
	"maps"
	"slices"
)

const (
	// fanIn is how many files of one tier are merged at least. A tier is a power of it
	// in rows, so each merge takes a row up a tier, and few files wait in each.
	fanIn = 10
	// maxFiles bounds a merge and a commit of a running job, and maxFullFiles one on demand.
	maxFiles, maxFullFiles = 2000, 50_000

	// A file is purged once heavyPercent of its rows are deleted, so that a deleted
	// row pays for fewer than three copied ones. Below both minimums it waits for a merge.
	heavyPercent                  = 30
	minPurgedRows, minPurgedBytes = 1000, 1 << 20
)

// A File is one of a table's data files.
type File[H any] struct {
	Name string
	// Partition is the same for two files whose rows may share one.
	Partition string
	// Rows includes the Deleted ones.
	Bytes, Rows, Deleted int64
	// Version is that of the commit that added it, or 0 if that is not known.
	// Time orders the files of one version.
	Version, Time int64
	// Handle is what the table's format needs to read and remove it.
	Handle H
}

// LiveBytes estimates the file's size without its deleted rows.
func (f File[H]) LiveBytes() int64 {
	if f.Deleted == 0 {
		return f.Bytes
	}
	return int64(float64(f.Bytes) * float64(max(0, f.Rows-f.Deleted)) / float64(max(1, f.Rows)))
}

// tier goes by rows, since a small file's bytes are mostly its footer.
func (f File[H]) tier() (tier int) {
	for rows := f.Rows - f.Deleted; rows >= fanIn; rows /= fanIn {
		tier++
	}
	return tier
}

func (f File[H]) heavilyDeleted() bool {
	worthwhile := f.Deleted >= min(f.Rows, minPurgedRows) || f.Bytes-f.LiveBytes() >= minPurgedBytes
	return f.Deleted > 0 && worthwhile && f.Deleted*100 >= f.Rows*heavyPercent
}

// A Policy says which files are worth rewriting.
type Policy struct {
	// Target is the size in bytes of a file that needs no merging.
	Target int64
	// Full merges all that can be, and purges every deleted row. Done often,
	// it would rewrite the same rows again and again.
	Full bool
}

// Small reports whether a file of that size is one to merge.
func (p Policy) Small(bytes int64) bool {
	if p.Full {
		return bytes < p.Target/2
	}
	return bytes < p.Target/fanIn
}

func (p Policy) limits() (least, most int) {
	if p.Full {
		return 2, maxFullFiles
	}
	return fanIn, maxFiles
}

// A Group is files of one partition that become one, oldest first.
type Group[H any] []File[H]

// LiveBytes estimates the size of the new file.
func (g Group[H]) LiveBytes() (bytes int64) {
	for _, f := range g {
		bytes += f.LiveBytes()
	}
	return bytes
}

func purges[H any](p Policy, f File[H]) bool { return f.heavilyDeleted() || (p.Full && f.Deleted > 0) }

// plan returns the groups that are due, those that cost least for each file first.
func plan[H any](p Policy, files []File[H]) (groups []Group[H]) {
	type bin struct {
		partition string
		tier      int
	}
	bins := map[bin][]File[H]{}
	for _, f := range files {
		b := bin{partition: f.Partition}
		if !p.Full {
			b.tier = f.tier()
		}
		if p.Small(f.LiveBytes()) {
			bins[b] = append(bins[b], f)
		} else if purges(p, f) {
			groups = append(groups, Group[H]{f})
		}
	}
	for small := range maps.Values(bins) {
		groups = append(groups, split(p, small)...)
	}
	slices.SortFunc(groups, func(a, b Group[H]) int {
		return cmp.Or(cmp.Compare(a.LiveBytes()/int64(len(a)), b.LiveBytes()/int64(len(b))), cmp.Compare(a[0].Name, b[0].Name))
	})
	return groups
}

// split makes groups of small files that may be merged.
func split[H any](p Policy, small []File[H]) (groups []Group[H]) {
	slices.SortFunc(small, func(a, b File[H]) int {
		return cmp.Or(cmp.Compare(a.Version, b.Version), cmp.Compare(a.Time, b.Time), cmp.Compare(a.Name, b.Name))
	})
	least, most := p.limits()
	for len(small) >= least {
		n, bytes := 0, int64(0)
		for ; n < min(len(small), most) && bytes < p.Target; n++ {
			bytes += small[n].LiveBytes()
		}
		groups, small = append(groups, small[:n]), small[n:]
	}
	for _, f := range small {
		if purges(p, f) {
			groups = append(groups, Group[H]{f})
		}
	}
	return groups
}

// Cut takes from some groups as many as one commit should hold, at least one.
func Cut[H any](p Policy, groups []Group[H]) (first, rest []Group[H]) {
	n, files, bytes := 0, 0, int64(0)
	_, most := p.limits()
	for ; n < len(groups) && files < most && bytes < p.Target; n++ {
		// Each new file costs as much as reading several.
		files += max(len(groups[n]), fanIn)
		bytes += groups[n].LiveBytes()
	}
	return groups[:n], groups[n:]
}
