package delta

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltascan"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/sink"
)

// An edit of an upsert's key or sequence gives it another index and other graves,
// so neither is misread. But the old graves stop counting, and the stored rows may
// not suit the new key. To notice an edit, a job keeps its [keying] in txn actions
// under weir/upsert/JOB/, as format, key, scope and property.
const (
	keyingPrefix = idPrefix + "upsert/"
	keyingFormat = 1
	// keyCheckMemory sorts the table's keys after an edit, before any batch has taken its share.
	keyCheckMemory = 16 << 20
)

// A keying has hashes of the key's physical names, of the graves' scope and of gravesProperty.
type keying struct{ key, scope, property int64 }

func (u *upsertLayout) keying() keying {
	hash := func(texts ...string) int64 {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
		return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
	}
	key := slices.Sorted(slices.Values(ddl.Names(u.graves)[:len(u.schema.Key)]))
	scope, _ := strconv.ParseInt(u.scope, 16, 64) // it is twelve digits
	return keying{hash(key...), scope, hash(u.metadata.Configuration.Get(gravesProperty))}
}

// keyingOf starts the ids of a job's keying, which its replays go by too.
func keyingOf(job string) string {
	job, _ = sink.ReplayedJob(job)
	return keyingPrefix + url.PathEscape(job) + "/"
}

// edited returns the keying of the job's last commit, and whether the layout has another.
func (l *layout) edited(head *deltalog.Head, job string) (last keying, edited bool) {
	prefix, numbers := keyingOf(job), head.Txns
	if l.upsert == nil || numbers[prefix+"format"] == 0 {
		return last, false
	}
	last = keying{numbers[prefix+"key"], numbers[prefix+"scope"], numbers[prefix+"property"]}
	return last, last != l.upsert.keying()
}

// noteKeying adds it to a commit's numbers, unless the table has it.
func (l *layout) noteKeying(numbers map[string]int64, head *deltalog.Head, job string) {
	if _, isReplay := sink.ReplayedJob(job); isReplay || l.upsert == nil {
		return
	}
	k, prefix := l.upsert.keying(), keyingOf(job)
	for name, n := range map[string]int64{"format": keyingFormat, "key": k.key, "scope": k.scope, "property": k.property} {
		if head.Txns[prefix+name] != n {
			numbers[prefix+name] = n
		}
	}
}

// untracedByEdit doubts every older dead letter after an edit, since the stored
// sequences and the graves no longer show all that its key has had.
func (t *txn) untracedByEdit() sink.Untraced {
	_, edited := t.layout.edited(&t.sink.log.Head, t.batch.Job)
	return sink.Untraced{Rows: edited, Deletes: edited}
}

// checkEdit refuses an edit that could bring deleted rows back, or lose or strand stored ones.
func (s *tableSink) checkEdit(ctx context.Context, l *layout, job string) error {
	if format := s.log.Txns[keyingOf(job)+"format"]; format > keyingFormat {
		return fmt.Errorf("the table's note of the job's key has format version %d, and this release reads up to %d; upgrade Weir", format, keyingFormat)
	}
	last, edited := l.edited(&s.log.Head, job)
	if !edited {
		return nil
	}
	now := l.upsert.keying()
	if last.property == now.property {
		switch old, err := readGraves(s.log.Txns, fmt.Sprintf("%012x", last.scope)); {
		case err != nil:
			return err
		case len(old.ids) > 0:
			return fmt.Errorf("key or sequenceBy has changed, and the table remembers its deleted keys by the earlier ones, "+
				"so an older row could bring a deleted one back; undo the edit, write to a new table, "+
				"or give the table's property %s a new value to forget them", gravesProperty)
		}
	}
	if last.key == now.key || s.suitedKey == now.key {
		return nil
	}
	if err := s.checkNewKey(ctx, l.upsert); err != nil {
		return err
	}
	s.suitedKey = now.key
	return nil
}

// checkNewKey makes sure that each stored row has a key of its own.
func (s *tableSink) checkNewKey(ctx context.Context, u *upsertLayout) error {
	refuse := func(why string) error {
		return fmt.Errorf("key has changed to [%s], but %s; undo the edit, correct those rows, or write to a new table",
			strings.Join(u.schema.Key, ", "), why)
	}
	table, err := u.tableAt(s.log.Snapshot())
	if err != nil {
		return err
	}
	key := ddl.Names(u.identifying)[:len(u.schema.Key)]
	err = table.Scan(ctx, deltascan.Options{Columns: key, TimeZone: s.config.TimeZone}, func(rows deltascan.Rows) error {
		for i, column := range rows.Record.Columns() {
			if column.NullN() > 0 {
				return refuse("the table has rows without a value in " + key[i] + ", which their changes would not find")
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	repeated, _, err := s.repeatedKeys(ctx, keyCheckMemory, table, u)
	if err == nil && repeated > 0 {
		return refuse("the table has several rows for " + units.Plural(repeated, "such key", "such keys") + ", of which a change would keep only one")
	}
	return err
}
