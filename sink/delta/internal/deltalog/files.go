package deltalog

import (
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
)

// A File is one that the table has.
type File struct {
	// Name is relative to the table's folder, unless it is a URL.
	Name            string
	PartitionValues Texts
	Size            int64
	// Rows is nil without statistics. Deleted counts those that a deletion vector hides.
	Rows    *int64
	Deleted int64
}

// Files lists the table's files at the head.
func (l *Log) Files(ctx context.Context) ([]File, error) {
	live := map[string]File{}
	err := l.eachAction(ctx, func() { clear(live) }, func(a Action) {
		if a.Remove != nil {
			delete(live, a.subject())
		}
		if a.Add == nil {
			return
		}
		f := File{Name: a.Add.Path, PartitionValues: a.Add.PartitionValues, Size: a.Add.Size}
		if plain, err := url.PathUnescape(f.Name); err == nil {
			f.Name = plain
		}
		var stats struct{ NumRecords *int64 }
		if a.Add.Stats != nil && json.Unmarshal([]byte(*a.Add.Stats), &stats) == nil {
			f.Rows = stats.NumRecords
		}
		if v := a.Add.DeletionVector; v != nil {
			f.Deleted = v.Cardinality
		}
		live[a.subject()] = f
	})
	files := make([]File, 0, len(live))
	for _, subject := range slices.Sorted(maps.Keys(live)) {
		files = append(files, live[subject])
	}
	return files, err
}
