package delta

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/parquetscan"
	"github.com/weir/weir/internal/storage"
)

// Graves, the deleted keys with their sequences, are Parquet files in a folder that
// VACUUM passes over. Like a receipt, their list is in txn actions, so it changes
// with the commit and outlives log clean-up. Under weir/deleted/ there are:
//
//	format            gravesFormat
//	SCOPE/generation  how many commits have changed the list
//	SCOPE/files       its length
//	SCOPE/0, ...      each file's id: the generation that added it, and random bits
//
// A file can be committed only as its own generation. So one that is not in the
// list of that generation or a later one never will be, and can be deleted.
const (
	gravesFolder, gravesPrefix = "_weir_deleted", idPrefix + "deleted/"
	gravesFormat               = 1
	// gravesProperty is a property of the table. A new value starts another scope.
	gravesProperty = "weir.deletedKeys"
	randomBits     = 31
	// maxGraveFiles cannot be reached, since each is less than half as long as the last.
	maxGraveFiles = 64
)

// graveScope keeps apart the graves of different keys and sequences. It takes their physical names.
func graveScope(names []string, keys int, m *deltalog.Metadata) string {
	slices.Sort(names[:keys])
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %q", names, keys, m.Configuration.Get(gravesProperty)))
	return fmt.Sprintf("%x", sum[:6])
}

// graves is the list at one version.
type graves struct {
	scope      string
	generation int64
	ids        []int64
}

func (g graves) txnID(name string) string { return gravesPrefix + g.scope + "/" + name }

func readGraves(numbers map[string]int64, scope string) (graves, error) {
	g := graves{scope: scope}
	if format := numbers[gravesPrefix+"format"]; format > gravesFormat {
		return g, fmt.Errorf("the table's deleted keys have format version %d, and this release reads up to %d; upgrade Weir", format, gravesFormat)
	}
	g.generation = numbers[g.txnID("generation")]
	for i := range min(numbers[g.txnID("files")], maxGraveFiles) {
		id, found := numbers[g.txnID(strconv.FormatInt(i, 10))]
		if !found {
			return g, lostGraves(fmt.Errorf("the table's txn entry %s has expired", g.txnID(strconv.FormatInt(i, 10))))
		}
		g.ids = append(g.ids, id)
	}
	return g, nil
}

var errLostGraves = errors.New("the keys that upserts have deleted cannot be read")

func lostGraves(cause error) error {
	return fmt.Errorf("%w: %w; restore that from a copy, or give the table's property %s "+
		"a new value to forget them, after which an older row can bring a deleted one back", errLostGraves, cause, gravesProperty)
}

func (g graves) folder() string { return path.Join(gravesFolder, g.scope) }

func (g graves) name(id int64) string { return fmt.Sprintf("%s/%016x.parquet", g.folder(), id) }

func (g graves) names() (names []string) {
	for _, id := range g.ids {
		names = append(names, g.name(id))
	}
	return names
}

// next keeps the first files, and may add one.
func (g graves) next(kept int, adds bool) graves {
	next := graves{g.scope, g.generation + 1, slices.Clone(g.ids[:kept])}
	if adds {
		next.ids = append(next.ids, next.generation<<randomBits|rand.Int64N(1<<randomBits))
	}
	return next
}

// actions store a list that [graves.next] has made.
func (g graves) actions() (actions []deltalog.Action) {
	put := func(id string, n int64) {
		actions = append(actions, deltalog.Action{Txn: &deltalog.Txn{AppID: id, Version: n, LastUpdated: new(time.Now().UnixMilli())}})
	}
	put(gravesPrefix+"format", gravesFormat)
	put(g.txnID("generation"), g.generation)
	put(g.txnID("files"), int64(len(g.ids)))
	if last := len(g.ids) - 1; last >= 0 {
		put(g.txnID(strconv.Itoa(last)), g.ids[last])
	}
	return actions
}

// sweep deletes the files that a committed list has left behind, also those of writers that were killed.
func (g graves) sweep(ctx context.Context, store storage.Store) error {
	names, err := store.List(ctx, g.folder())
	for _, name := range names {
		id, unknown := strconv.ParseInt(strings.TrimSuffix(name, ".parquet"), 16, 64)
		if err == nil && unknown == nil && id>>randomBits <= g.generation && !slices.Contains(g.ids, id) {
			err = store.Delete(ctx, g.name(id))
		}
	}
	return err
}

// writeGraves makes a durable file of the records that fill passes on.
func (t *txn) writeGraves(ctx context.Context, name string, schema *arrow.Schema, fill func(write func(arrow.Record) error) error) error {
	files, err := datafile.NewLayout(schema, nil, schema)
	if err != nil {
		return err
	}
	w := datafile.NewWriter(datafile.Config{
		Format: datafile.Format{Codec: t.sink.format.Codec, TargetSize: math.MaxInt64}, Layout: files, Store: t.sink.store,
		Memory: t.batch.Memory / 4, Name: func(string, int) string { return name },
	})
	defer w.Abandon()
	if err := fill(func(rec arrow.Record) error { return noneRefused(w.Write(ctx, rec)) }); err != nil {
		return err
	}
	if _, err := w.Close(ctx); err != nil {
		return err
	}
	return t.sink.store.Settle(ctx, path.Dir(name))
}

func scanGraves(ctx context.Context, store storage.Store, name string, u *upsertLayout, visit func(key, sequence []byte, position int64) error) error {
	err := parquetscan.Read(ctx, store, name, func(f *parquetscan.File) error {
		return f.Records(ctx, parquetscan.Options{Schema: u.graves}, func(rec arrow.Record, first int64) error {
			return u.schema.Keys(rec, func(row int, key, sequence []byte) error { return visit(key, sequence, first+int64(row)) })
		})
	})
	if _, damaged := errors.AsType[*parquetscan.FormatError](err); damaged || errors.Is(err, fs.ErrNotExist) {
		return lostGraves(fmt.Errorf("%s: %w", store.Path(name), err))
	}
	return err
}
