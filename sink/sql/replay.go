package sql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/conn/sqldb"
	"github.com/weir/weir/internal/conn/sqldb/column"
	"github.com/weir/weir/sink"
)

var _ interface {
	sink.Replayer
	sink.OrderedUpserter
	sink.RowReader
} = (*tableSink)(nil)

// CheckReplay implements [sink.Replayer].
func (s *tableSink) CheckReplay() error {
	if s.db.Actions().MayChange(s.name.Object) {
		return errors.New("the job's actions may change this table, and a replay runs none; " +
			"if the rows may go there as they are, replay with the actions taken out of the job")
	}
	return nil
}

// Sequenced implements [sink.OrderedUpserter].
func (s *tableSink) Sequenced() bool { return s.config.SequenceBy != "" }

func (t *txn) previews() bool { return t.batch.Replay != nil && t.batch.Replay.Preview }

func (t *txn) upsertsReplay() bool { return t.batch.Replay != nil && t.config.Mode == Upsert }

// replaysBesideJob reports whether a replay takes the job's lock only to commit.
// An upsert holds it throughout, so that the rows which it has looked at stay;
// but balanced workers write without it, and would wait for each other with it.
func (t *txn) replaysBesideJob() bool {
	return t.batch.Replay != nil && (t.config.Mode == Append || t.batch.Replay.Of.Balanced)
}

// verifyReplay holds a replay against the job's own receipt.
func (t *txn) verifyReplay(ctx context.Context) error {
	replay := t.batch.Replay
	if replay == nil {
		return nil
	}
	job, err := t.tableSink.positions(t.tx.Session, t.table, replay.Of.Job).read(ctx)
	if err != nil {
		return err
	}
	if err := replay.Check(job.receipt); err != nil {
		return err
	}
	if t.jobBefore == nil {
		t.jobBefore = job.receipt
	}
	if t.upsertsReplay() && job.receipt.Rows != t.jobBefore.Rows {
		return sqldb.Transient(errors.New("a worker wrote to the table during the replay; if they never pause, stop them for it"))
	}
	return nil
}

// Rehearse implements [sink.Rehearser].
func (t *txn) Rehearse(ctx context.Context, _ []sink.Staged) error {
	return t.tx.Do(func() error {
		if err := t.tx.Flush(ctx); err != nil || t.route == nil {
			return err
		}
		return t.route.close(ctx)
	})
}

// places reports whether a field tells where a replayed row came from. A delete keeps it.
func (t *txn) places(f field) bool {
	return t.upsertsReplay() && slices.Contains(t.batch.Replay.Place, f.name)
}

// storedOffset compares the offset of the stored row weir_old with that of the staged row s.
// It never holds unless the table keeps the places of its rows, and both are from one partition.
func (r *route) storedOffset(comparison string) string {
	terms := []string{"FALSE"}
	for i, name := range r.batch.Replay.Place {
		at := slices.IndexFunc(r.layout.slots, func(s slot) bool { return s.name == name })
		if at < 0 || i == 0 && r.layout.slots[at].conversion.To.Kind != column.Int {
			return "FALSE"
		}
		stored, own := "weir_old."+r.dialect.Quote(r.layout.slots[at].to.Name), staged(r.aliases[at])
		if i == 0 {
			terms[0] = stored + " " + comparison + " " + own
		} else {
			terms = append(terms, stored+" = "+own)
		}
	}
	return "(" + strings.Join(terms, " AND ") + ")"
}

// unordered gives the staged rows s beside what their keys have had, and a condition
// for those that no sequence orders against it. Of these, tied ones have no higher sequence either.
func (r *route) unordered(m sqldb.Merge) (from, condition, tied string) {
	from = r.stage + " s" + r.lookUp(m.Table, "weir_old")
	has := func(other string) string { return other + "." + r.dialect.Quote(m.Key[0]) + " IS NOT NULL" }
	if m.Sequence == "" {
		if r.Deletes() {
			return from, fmt.Sprintf("(%s OR %s = 0)", has("weir_old"), flag(deleteFlag)), "TRUE"
		}
		return from, has("weir_old"), "TRUE"
	}
	others := []string{"weir_old"}
	if r.hasGraves() {
		from, others = from+r.lookUp(r.graves().SQL(r.dialect), "weir_grave"), append(others, "weir_grave")
	}
	own, sequence := staged(r.aliasesOf(isSequence)[0]), r.dialect.Quote(m.Sequence)
	tied = sqldb.List(others, " OR ", func(other string) string { return other + "." + sequence + " = " + own })
	if r.borrows {
		tied += fmt.Sprintf(" OR %s <> 0 AND (%s)", flag(borrowFlag), sqldb.List(others, " OR ", has))
	}
	beaten := sqldb.List(others, " OR ", func(other string) string { return other + "." + sequence + " > " + own })
	doubted, untraced := tied, sink.UntracedSince(r.batch.Replay.Oldest, r.jobBefore, r.stored.receipt)
	if untraced.Rows || untraced.Deletes {
		doubted += " OR " + has("weir_old")
	}
	if untraced.Deletes && r.Deletes() {
		doubted += " OR " + flag(deleteFlag) + " = 0"
	}
	return from, fmt.Sprintf("((%s) AND NOT COALESCE(%s, FALSE))", doubted, beaten), tied
}

// screenReplay comes before the staged rows of a replay are applied. Where no sequence
// decides, it takes out those that the stored offsets show to be older, and blames
// those that they do not show to be newer.
func (r *route) screenReplay(ctx context.Context) error {
	if !r.upsertsReplay() {
		return nil
	}
	m := r.newMerge()
	from, unordered, tied := r.unordered(m)
	var older []string
	query := fmt.Sprintf("SELECT s.weir_partition, s.weir_offset, s.weir_row, "+
		"CASE WHEN NOT COALESCE(%s, FALSE) THEN %d WHEN weir_old.%s IS NULL THEN %d WHEN %s THEN %d ELSE %d END "+
		"FROM %s WHERE %s AND NOT COALESCE(%s, FALSE)",
		tied, maybeOvertaken, r.dialect.Quote(m.Key[0]), keyAbsent, r.storedOffset(">"), storedIsNewer, orderUnknown, from, unordered, r.storedOffset("<"))
	err := r.tx.Query(ctx, func(rows *sql.Rows) error {
		var partition, offset, row, finding int64
		if err := rows.Scan(&partition, &offset, &row, &finding); err != nil {
			return err
		}
		switch finding {
		case storedIsNewer:
			older = append(older, strconv.FormatInt(row, 10))
			return nil
		case maybeOvertaken:
			r.blame.add(r.partitions[partition], offset, sink.UntracedChange)
		case keyAbsent:
			r.blame.add(r.partitions[partition], offset, sink.UnorderedDelete)
		default:
			r.blame.add(r.partitions[partition], offset, sink.UnorderedRow)
		}
		r.blamed++
		return nil
	}, query)
	if err != nil || r.blamed > 0 {
		return err
	}
	for rows := range slices.Chunk(older, 20_000) {
		if err := r.tx.Exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE weir_row IN (%s)", r.stage, strings.Join(rows, ", "))); err != nil {
			return err
		}
	}
	return nil
}

// What screenReplay finds of a row that it cannot let through.
const (
	keyAbsent = iota
	storedIsNewer
	orderUnknown
	maybeOvertaken
)
