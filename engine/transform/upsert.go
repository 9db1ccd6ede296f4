package transform

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
)

// An upsert ends a route whose sink follows the changes. It turns each row's
// mark into a sink.Change.
type upsert struct {
	*lineage
	// keyPaths has the place of each of the key's columns, and then of any members.
	keyPaths [][]int
	key      *origin
	// keyColumns lists the origins that are parts of the key as they are.
	keyColumns []*origin
	// sequencePath is nil without a sequence, and then sequence depends on nothing.
	sequencePath []int
	sequence     *origin
	deleteAt     int
	// written lists the columns that the sink stores.
	written []int
	// keepsDeleted says that the job itself decides what becomes of a source's delete.
	keepsDeleted bool
}

// endRoute adds the last op of a route to a stream that has a lineage. u may be nil.
func endRoute(k *checker, s *stream, u *Upsert) {
	l := s.lineage
	var o *upsert
	if u != nil {
		o = newUpsert(l, s.schema, u)
	}
	follows := o != nil && o.follows()
	l.reach.add(follows)
	switch {
	case follows:
		o.check(k)
		s.tail.ops = append(s.tail.ops, o)
	case l.source.Unchanged == "":
	case o != nil && !o.isLog():
		// The stored values are not those of the row that the update changed.
		s.tail.ops = append(s.tail.ops, guard{l.needs(o.writtenOrigins()...)})
	default:
		s.tail.ops = append(s.tail.ops, guard{l.needs()}, changelog{l.columns})
	}
}

// newUpsert passes over a name that the columns lack, which is for the sink to report.
func newUpsert(l *lineage, schema *arrow.Schema, u *Upsert) *upsert {
	fields := schema.Fields()
	o := &upsert{lineage: l, sequence: newOrigin("", computed), deleteAt: -1}
	var parts []*origin
	for _, name := range u.Key {
		if path := fieldPath(fields, name); path != nil {
			o.keyPaths, parts = append(o.keyPaths, path), append(parts, l.columns[path[0]])
			if len(path) == 1 {
				o.keyColumns = append(o.keyColumns, l.columns[path[0]])
			}
		}
	}
	o.key = newOrigin("the key", computed, parts...)
	if o.sequencePath = fieldPath(fields, u.SequenceBy); o.sequencePath != nil {
		o.sequence = newOrigin("sequenceBy", computed, l.columns[o.sequencePath[0]])
	}
	for i, f := range fields {
		if f.Name == u.DeleteField && f.Type.ID() == arrow.BOOL {
			o.deleteAt = i
		} else if len(u.Fields) == 0 && (f.Name != opColumn || !l.source.Deletes) {
			o.written = append(o.written, i)
		}
	}
	for _, name := range u.Fields {
		if path := fieldPath(fields, name); path != nil {
			o.written = append(o.written, path[0])
		}
	}
	if o.deleteAt >= 0 {
		tells := func(other *origin) bool { return other.has(operation) }
		o.keepsDeleted = tells(o.deletes()) || !o.deletes().readsSource() || slices.ContainsFunc(o.writtenOrigins(), tells)
	}
	return o
}

// fieldPath finds a dotted name, in which a dot may also be part of a field's name.
func fieldPath(fields []arrow.Field, name string) []int {
	if at := fieldNamed(fields, name); at >= 0 {
		return []int{at}
	}
	for i, f := range fields {
		inner, isStruct := f.Type.(*arrow.StructType)
		if n := len(f.Name); isStruct && n < len(name) && name[n] == '.' && strings.EqualFold(f.Name, name[:n]) {
			if path := fieldPath(inner.Fields(), name[n+1:]); path != nil {
				return append([]int{i}, path...)
			}
		}
	}
	return nil
}

func (u *upsert) deletes() *origin { return u.columns[u.deleteAt] }

func (u *upsert) writtenOrigins() (origins []*origin) {
	for _, at := range u.written {
		origins = append(origins, u.columns[at])
	}
	return origins
}

// isLog reports whether the key gives each change a row of its own.
func (u *upsert) isLog() bool { return u.key.has(operation, stamp, position) }

// follows reports whether the rows are changes to the table's rows.
func (u *upsert) follows() bool {
	return u.deleteAt >= 0 && !u.isLog() && (u.source.Deletes || u.deletes().readsSource())
}

// sourceKey gives the origins of the columns that the records' key is made of,
// and reports whether it has found them all.
func (u *upsert) sourceKey(names []string) (key []*origin, whole bool) {
	for _, o := range u.first {
		if o.role == value && slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, o.name) }) {
			key = append(key, o)
		}
	}
	return key, len(key) > 0 && len(key) == len(names)
}

// checkKey refuses a key that an update can change, or that a delete does not have.
func (u *upsert) checkKey(names []string) error {
	key, whole := u.sourceKey(names)
	loose := u.key.beyond(key, value)
	switch {
	case loose == nil || !u.source.Deletes:
		return nil
	case u.source.Tombstones:
		return fmt.Errorf("the upsert's key is made from %s, which a tombstone lacks; make it from the record's key", loose.name)
	case whole:
		return fmt.Errorf("the upsert's key is made from %s, and the records' key is (%s), so a change of %[1]s would leave the old row behind; "+
			"make it from the records' key, or name %[1]s in the connector's message.key.columns", loose.name, strings.Join(names, ", "))
	}
	return nil
}

// check refuses the steps after which the table would not equal its source.
func (u *upsert) check(k *checker) {
	sink := k.sink
	refuse := func(at site, b blame, key string, err error) {
		if err == nil {
			return
		}
		if b.inQuery != nil {
			key, err = queryKey, b.inQuery(err)
		}
		k.sink, k.step = at.sink, at.step
		k.report(key, noItem, err)
	}
	for _, p := range u.passages {
		refuse(p.site, p.blame, p.kind, u.checkPassage(p))
	}
	for _, part := range u.conditions {
		refuse(part.site, part.blame, "filter", u.checkCondition(part))
	}
	refuse(site{sink, -1}, blame{}, "", u.checkKey(u.keyFields))
	refuse(site{sink, -1}, blame{}, "", u.checkOrder())
	k.sink, k.step = sink, -1
}

func (u *upsert) checkOrder() error {
	reads := func(field string) bool {
		return slices.ContainsFunc(u.sequence.all, func(o *origin) bool { return o.role != value && o.name == sourcePrefix+field })
	}
	switch {
	case u.key.has(clock):
		return errors.New("the upsert's key is made from the current time, so a change would not find its row; make it from the source's key")
	case u.key.has(lookedUp):
		return fmt.Errorf("the upsert's key is made from %s, so a change would not find its row once that has changed; "+
			"make it from the source's key", u.key.find(lookedUp).name)
	case reads("pos") && !reads("file"):
		return errors.New("sequenceBy is made from _source_pos, which starts anew in each file of the log; use kafka_timestamp, or no sequenceBy")
	case reads("txId"):
		return errors.New("sequenceBy is made from _source_txId, and transactions do not commit in that order; use _source_lsn")
	}
	return nil
}

func (u *upsert) checkCondition(c *condition) error {
	if c.has(clock) && c.has(value) {
		return errors.New("a row would stay in the upserted table when time alone makes this false; " +
			"compare with a parameter, or filter in a view of the table")
	}
	if about := c.find(label, tag, stamp, position); about != nil && c.variesBeyond(u.keyColumns) {
		return fmt.Errorf("this reads both the row and %s, so the upsert cannot tell a row to delete from a record to ignore; "+
			"join the two conditions with AND, or give each a filter", about.name)
	}
	return nil
}

func (u *upsert) checkPassage(p passage) error {
	switch p.kind {
	case "join":
		return errors.New("an upsert of change data cannot follow a join, which loses the changes that find no partner in time; " +
			"copy each source to its own table, and join them in a view")
	case "union":
		return errors.New("an upsert of change data cannot follow a UNION of a source with itself, where one part would delete the rows of another; " +
			"write one SELECT with OR and CASE, or give each part its own table")
	case "dedup":
		return u.checkDedup(p)
	}
	// A plain record may be a list of changes, each with its own key or verdict.
	ofParent := func(o *origin) bool { return o.has(value) && !o.has(element) }
	if u.source.isChangeData() || !u.deletes().has(element) && slices.ContainsFunc(u.key.inputs, ofParent) {
		return errors.New("an upsert of change data cannot follow an explode, since no change tells which elements are gone; " +
			"store the array whole, or move this step to the sinks that need it")
	}
	return nil
}

// checkDedup lets a dedup pass if it can only drop repeats of one change.
func (u *upsert) checkDedup(p passage) error {
	distinct := p.key.variesBeyond(u.keyColumns) || p.key.has(tag, stamp, position)
	if u.source.Deletes {
		hasOffset := slices.ContainsFunc(p.key.all, func(o *origin) bool { return o.role == position && strings.HasSuffix(o.name, "offset") })
		hasKey := p.key.has(recordKey) || !u.key.has(recordKey) && u.key.beyond(p.key.all, value) == nil
		distinct = hasOffset || hasKey && p.key.has(tag, position)
	}
	switch {
	case !distinct:
		return errors.New("this would drop a row's later changes, which the upsert needs; remove it, " +
			"or give it a key that tells changes apart, such as the row's key and _source_lsn")
	case p.lostOp:
		return errors.New("the upsert needs _op after this step; keep it until then")
	case slices.ContainsFunc(p.conditions, func(c *condition) bool { return c.variesBeyond(u.keyColumns) }):
		return errors.New("a filter before this step would hide from the upsert the rows to delete; move the filter after it")
	}
	return nil
}
