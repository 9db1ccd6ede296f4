package transform

import (
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/sink"
)

// In update mode an aggregate's rows are changes to its result. So they have a
// lineage, and a group that stops meeting a condition leaves an upserted table.

// followGroups starts the lineage of an aggregate's rows, whose first columns tell the groups apart.
func followGroups(s *stream, keys int) {
	l := &lineage{source: &Source{}, reach: &reach{}, grouped: true}
	for _, f := range s.schema.Fields() {
		l.first = append(l.first, newOrigin(f.Name, value))
	}
	l.columns, l.groupKeys, s.lineage = l.first, keys, l
	l.observe(s)
	s.tail.ops = append(s.tail.ops, failedGroups{l.marking(), &condition{origin: newOrigin("the result", computed)}})
}

// failedGroups treats the groups that have no result as rows that a filter has stopped.
type failedGroups struct {
	marking
	sound *condition
}

func (f failedGroups) start(p place, next push) push {
	k := &marker{marking: f.marking, place: p, picker: picker{next: next}}
	return func(rows flow.Rows) error {
		if rows.Changes == nil {
			return next(rows)
		}
		k.begin(rows)
		for row := range rows.Index {
			k.exclude(rows, row, f.sound)
		}
		rows.Changes = nil
		return k.finish(rows)
	}
}

// updatesGroups reports whether a route upserts the groups that each batch changes.
// After another step with state they come only once.
func updatesGroups(l *lineage, r Route) bool {
	return l.grouped && r.mode() == sink.Update && len(r.upsertKey()) > 0 &&
		!slices.ContainsFunc(l.passages, func(p passage) bool { return p.kind == "dedup" || p.kind == "join" })
}

// A groupUpsert ends a route for which [updatesGroups] holds.
type groupUpsert struct{ *upsert }

// endGroups adds that op, and refuses what would keep the table from equalling the query's result.
func endGroups(k *checker, s *stream, r Route) {
	u := r.upsertOrKey()
	o := groupUpsert{newUpsert(s.lineage, s.schema, u)}
	s.lineage.reach.add(true)
	s.tail.ops = append(s.tail.ops, o)
	if len(o.keyPaths) < len(u.Key) {
		return // the sink reports a name that the columns lack
	}
	key, results := strings.Join(u.Key, ", "), o.first[o.groupKeys:]
	if varying := o.key.find(clock, lookedUp); varying != nil {
		k.refuse(true, "", "the upsert's key (%s) is made from %s, so a group would not find its row once that has changed; "+
			"make the key from what the query groups by", key, varying.name)
	}
	if result := o.key.among(results); result != nil {
		k.refuse(true, "", "the upsert's key (%s) is made from %s, which changes, so a group's earlier rows would stay; "+
			"make the key from what the query groups by", key, result.name)
	}
	o.checkGroupsApart(k, u)
	k.refuse(slices.ContainsFunc(o.passages, func(p passage) bool { return p.kind == "explode" }), "",
		"an upsert in update mode cannot follow an explode of an aggregate's rows, since no row tells which elements are gone; "+
			"store the array whole, or use outputMode: append or complete")
}

// checkGroupsApart refuses a key under which two groups would have one row.
func (u groupUpsert) checkGroupsApart(k *checker, of *Upsert) {
	key := strings.Join(of.Key, ", ")
	// With a sequence the table is meant to keep only the last of several groups.
	paths := append(slices.Clone(u.keyPaths), u.sequencePath)
	for _, part := range u.first[:u.groupKeys] {
		tells := func(path []int) bool {
			return len(path) == 1 && u.columns[path[0]].tellsApart(part) || len(path) > 1 && part.window && u.columns[path[0]] == part
		}
		switch {
		case slices.ContainsFunc(paths, tells):
		case slices.Contains(u.key.all, part) || slices.Contains(u.sequence.all, part):
			k.refuse(true, "", "the query groups by %s, and the upsert's key (%s) has only a value computed from that, which two groups may share, "+
				"so they would overwrite each other; GROUP BY that value itself, or add %[1]s to the key as it is (of a window, its start)", part.name, key)
		default:
			k.refuse(true, "", "the query groups by %s, and the upsert's key (%s) leaves that out, so groups would overwrite each other; "+
				"select it and add it to the key, or take it out of the GROUP BY", part.name, key)
		}
	}
}

// checkWholeGroups is for an upsert in append or complete mode. The groups of one
// batch come in no order, so which of them kept a shared row would be chance.
func checkWholeGroups(k *checker, s *stream, r Route) {
	if !s.lineage.grouped || len(r.upsertKey()) == 0 || len(s.lineage.passages) > 0 {
		return
	}
	u := r.upsertOrKey()
	if o := (groupUpsert{newUpsert(s.lineage, s.schema, u)}); len(o.keyPaths) == len(u.Key) {
		o.checkGroupsApart(k, u)
	}
}

func (u groupUpsert) start(p place, next push) push {
	j := &judge{upsert: u.upsert, place: p}
	j.next = func(rows flow.Rows) error {
		rows.Changes = j.changes
		return next(rows)
	}
	return func(rows flow.Rows) error {
		j.changes, j.taken = j.changes[:0], j.taken[:0]
		for row, at := range rows.Index {
			m := &p.marks[at]
			failed := m.pending()
			if failed != nil && !failed.reported {
				if err := p.rejectHere(rows, row, &failed.fault); err != nil {
					return err
				}
			}
			change := sink.Change{Delete: failed != nil || len(m.unmet) > 0 || u.deletesRow(rows, row)}
			if change.Delete && m.failureIn(u.key) != nil {
				continue // the table cannot have such a row
			}
			change.Unsequenced = change.Delete && u.sequencePath != nil && valuesAt(rows.Record, u.sequencePath, row) == nil
			j.changes, j.taken = append(j.changes, change), append(j.taken, int32(row))
		}
		return j.pass(rows, j.taken)
	}
}

func (u groupUpsert) deletesRow(rows flow.Rows, row int) bool {
	if u.deleteAt < 0 {
		return false
	}
	verdicts := rows.Record.Column(u.deleteAt).(*array.Boolean)
	return verdicts.IsValid(row) && verdicts.Value(row)
}
