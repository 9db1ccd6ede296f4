package sql

import (
	"context"
	"strings"

	"github.com/weir/weir/sink"
)

// CommitsWith reports whether the two sinks' parts of a batch are one transaction.
func (s *tableSink) CommitsWith(other sink.Sink) bool {
	o, ok := other.(*tableSink)
	return ok && o.db == s.db
}

// join makes the sink a member of the transaction. Balanced workers write their
// rows side by side, and take turns only at the receipt; but an action may
// read or wipe the table, and so keeps the lock for the whole batch.
func (t *txn) join(ctx context.Context) error {
	if !t.batch.Balanced && !t.replaysBesideJob() || t.db.Actions().Transactional {
		return t.tx.Enlist(ctx, t.target(), t)
	}
	t.unlocked = true
	if err := t.tx.EnlistUnlocked(ctx, t); err != nil || (t.table.Exists && t.table.HasPositions) {
		return err
	}
	return t.lock(ctx, t.tx.Lock) // one worker creates the tables
}

func (t *txn) target() string { return strings.ToLower(t.name.String()) }

// lock takes the sink's lock if it lacks it, and then reads the positions again.
// The members before it take theirs first, so that workers cannot deadlock.
func (t *txn) lock(ctx context.Context, take func(context.Context, string) error) error {
	for _, m := range t.tx.Members() {
		member := m.(*txn)
		if member.unlocked {
			if err := take(ctx, member.target()); err != nil {
				return err
			}
			member.unlocked = false
			if err := member.Verify(ctx); err != nil {
				return err
			}
		}
		if member == t {
			break
		}
	}
	return nil
}
