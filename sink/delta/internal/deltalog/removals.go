package deltalog

import (
	"context"
	"maps"
	"slices"
)

// LiveAdds returns the actions that added the table's files at the head.
func (l *Log) LiveAdds(ctx context.Context) ([]Add, error) {
	live := map[string]Add{}
	err := l.eachAction(ctx, func() { clear(live) }, func(a Action) {
		if a.Remove != nil {
			delete(live, a.subject())
		}
		if a.Add != nil {
			add := *a.Add
			add.Stats = nil
			live[a.subject()] = add
		}
	})
	adds := make([]Add, 0, len(live))
	for _, subject := range slices.Sorted(maps.Keys(live)) {
		adds = append(adds, live[subject])
	}
	return adds, err
}

// Removal returns the action that takes a file's rows out of the table, at a time
// in milliseconds. It repeats the deletion vector, which is part of the file's identity.
func (a Add) Removal(now int64) *Remove {
	return &Remove{
		Path: a.Path, DeletionTimestamp: &now, DataChange: true, ExtendedFileMetadata: new(true),
		PartitionValues: a.PartitionValues, Size: &a.Size, DeletionVector: a.DeletionVector,
		BaseRowID: a.BaseRowID, DefaultRowCommitVersion: a.DefaultRowCommitVersion,
	}
}
