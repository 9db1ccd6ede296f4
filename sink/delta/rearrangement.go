package delta

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/weir/weir/internal/lake/compact"
	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltavector"
	"github.com/weir/weir/sink"
)

// compactionOperation is what Spark calls its own.
const compactionOperation = "OPTIMIZE"

// A rearrangement is a commit that puts rewritten files in the place of their
// groups, and changes no row. It gives way to whatever others have done meanwhile:
// rows that they deleted are deleted in the new file too, and a group that has
// lost a file is dropped.
type rearrangement struct {
	sink *tableSink
	log  *deltalog.Log
	// read is the last version that current is up to date with.
	read     *deltalog.Snapshot
	rewrites []rewritten
	// current has each old file as the table has it now, or nil once it is gone.
	current map[string]*deltalog.Add
	// lostToCompaction and lostToChange say what kinds of commit have taken one.
	lostToCompaction, lostToChange bool

	transaction deltalog.Transaction
	// offered are the rewrites in the last entry tried, and vectors names that entry's file of vectors, if any.
	offered, committed []rewritten
	vectors            string
	// unused names the files of vectors of earlier tries.
	unused []string
}

func (r *rearrangement) add(done rewritten) {
	if r.current == nil {
		r.current = map[string]*deltalog.Add{}
	}
	r.rewrites = append(r.rewrites, done)
	for _, f := range done.Group {
		r.current[f.Name] = f.Handle
	}
}

// catchUp does the slow part of the commit, for which no batch need wait.
func (r *rearrangement) catchUp(ctx context.Context) error {
	if len(r.rewrites) == 0 {
		return deltalog.ErrConflict
	}
	var files []stagedFile
	for _, done := range r.rewrites {
		if done.File != nil {
			files = append(files, stagedFile{Name: done.File.Name})
		}
	}
	if err := r.sink.secure(ctx, files, vacuumed); err != nil {
		return err
	}
	newest, err := followSince(ctx, r.log, r.read, r.note)
	if err == nil {
		r.read = newest
	}
	return err
}

// followSince passes on the commits after a version, and returns the newest. The error
// is [deltalog.ErrConflict] if the log does not lead there, or the table's rules have changed.
func followSince(ctx context.Context, log *deltalog.Log, read *deltalog.Snapshot, use func(int64, []deltalog.Action) error) (*deltalog.Snapshot, error) {
	if err := log.Refresh(ctx); err != nil {
		return nil, err
	}
	newest := log.Snapshot()
	if !newest.SameRules(&read.Head) || newest.Version < read.Version {
		return nil, deltalog.ErrConflict
	}
	err := newest.Changes(ctx, read.Version, use)
	if errors.Is(err, deltalog.ErrNoVersion) {
		return nil, deltalog.ErrConflict
	}
	return newest, err
}

// note follows another commit.
func (r *rearrangement) note(_ int64, actions []deltalog.Action) error {
	var removed []*deltalog.Remove
	for _, a := range actions {
		if a.Remove != nil && r.current[deltalog.Unescape(a.Remove.Path)] != nil {
			r.current[deltalog.Unescape(a.Remove.Path)], removed = nil, append(removed, a.Remove)
		}
	}
	for _, a := range actions {
		if a.Add == nil {
			continue
		}
		if _, ours := r.current[deltalog.Unescape(a.Add.Path)]; ours {
			r.current[deltalog.Unescape(a.Add.Path)] = a.Add
		}
	}
	for _, gone := range removed {
		if r.current[deltalog.Unescape(gone.Path)] == nil {
			r.lostToChange, r.lostToCompaction = r.lostToChange || gone.DataChange, r.lostToCompaction || !gone.DataChange
		}
	}
	return nil
}

func (r *rearrangement) commit(ctx context.Context) error {
	r.transaction = deltalog.Transaction{
		Info: deltalog.CommitInfo{Operation: compactionOperation, OperationParameters: map[string]string{"predicate": "[]", "zOrderBy": "[]"}},
		Read: r.read, KeepsRowIDs: true, Check: r.note,
		Actions: func() ([]deltalog.Action, error) { return r.entry(ctx) },
	}
	err := transact(ctx, r.log, &r.transaction)
	if err == nil {
		r.committed = r.offered
	}
	return err
}

func (r *rearrangement) entry(ctx context.Context) (actions []deltalog.Action, _ error) {
	if r.vectors != "" {
		r.unused = append(r.unused, r.vectors)
	}
	r.offered, r.vectors = nil, ""
	now, vectors := time.Now().UnixMilli(), deltavector.NewFile()
	for _, done := range r.rewrites {
		deleted, err := r.deletedSince(ctx, done)
		if err != nil {
			return nil, err
		}
		if deleted == nil {
			continue
		}
		r.offered = append(r.offered, done)
		for _, f := range done.Group {
			actions = append(actions, deltalog.Action{Remove: r.current[f.Name].Removal(now, false)})
		}
		if done.File == nil {
			continue
		}
		add := newAdd(done)
		if !deleted.IsEmpty() {
			r.vectors = vectors.Name()
			if add, err = withDeleted(add, done.File.Rows, deleted, vectors); err != nil {
				return nil, err
			}
		}
		actions = append(actions, deltalog.Action{Add: add})
	}
	if len(r.offered) == 0 {
		return nil, deltalog.ErrConflict
	}
	var totals sink.Compactions
	count(&totals, r.offered)
	r.transaction.Info.OperationMetrics = map[string]string{
		"numAddedFiles": strconv.FormatInt(totals.Written.Count, 10), "numAddedBytes": strconv.FormatInt(totals.Written.Bytes, 10),
		"numRemovedBytes": strconv.FormatInt(totals.Compacted.Bytes, 10),
	}
	return actions, vectors.Save(ctx, r.sink.store)
}

func withDeleted(add *deltalog.Add, rows int64, deleted *roaring64.Bitmap, vectors *deltavector.File) (*deltalog.Add, error) {
	v, err := vectors.Add(deleted)
	if err != nil {
		return nil, err
	}
	pair, err := deltavector.Replace(add, rows, v, 0)
	pair[1].Add.DataChange = false
	return pair[1].Add, err
}

// deletedSince returns the positions in the new file of the rows that others have
// deleted since they were copied, or nil if the rewrite no longer holds.
func (r *rearrangement) deletedSince(ctx context.Context, done rewritten) (*roaring64.Bitmap, error) {
	if slices.ContainsFunc(done.Group, func(f liveFile) bool { return !sameRows(f.Handle, r.current[f.Name]) }) {
		return nil, nil
	}
	deleted := roaring64.New()
	for i, f := range done.Group {
		was, is := f.Handle.DeletionVector, r.current[f.Name].DeletionVector
		if reflect.DeepEqual(was, is) {
			continue
		}
		before, err := deltavector.Read(ctx, r.sink.store, was)
		if err != nil {
			return nil, err
		}
		now, err := deltavector.Read(ctx, r.sink.store, is)
		if err != nil || !done.Carry(deleted, i, before, now) {
			return nil, err
		}
	}
	if !deleted.IsEmpty() && (done.File == nil || deleted.Maximum() >= uint64(done.File.Rows)) {
		return nil, fmt.Errorf("a deletion vector in %s names a row that its file lacks", r.sink.store.Path(""))
	}
	return deleted, nil
}

// sameRows reports whether a file is still in the table as it was read, but for its deletion vector.
func sameRows(was, is *deltalog.Add) bool {
	return is != nil && !isClustered(is) && partitionKey(was) == partitionKey(is) &&
		reflect.DeepEqual(was.BaseRowID, is.BaseRowID) && reflect.DeepEqual(was.DefaultRowCommitVersion, is.DefaultRowCommitVersion)
}

// discardUnused deletes the new files that no entry names, or may yet come to.
func (r *rearrangement) discardUnused(ctx context.Context) error {
	names := r.unused
	if !r.transaction.Offered() {
		r.offered = nil
		if r.vectors != "" {
			names = append(names, r.vectors)
		}
	}
	for _, done := range r.rewrites {
		if done.File != nil && !slices.ContainsFunc(r.offered, func(o rewritten) bool { return o.File == done.File }) {
			names = append(names, done.File.Name)
		}
	}
	return compact.Discard(ctx, r.sink.store, names)
}

// count adds one commit to some totals.
func count(totals *sink.Compactions, rewrites []rewritten) {
	totals.Commits++
	for _, done := range rewrites {
		for _, f := range done.Group {
			totals.Compacted.Add(f.Bytes)
		}
		if done.File != nil {
			totals.Written.Add(done.File.Bytes)
		}
	}
}
