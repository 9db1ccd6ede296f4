package parquet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"

	"github.com/weir/weir/sink"
)

// A balanced batch does not know which manifest will be its own, since other
// workers extend the chain while it stages. Its files name a claim instead of a
// slot: the first slot that it may take, and one position that it moves.
//
// Invariants:
//  1. The batch holds itself against every manifest from that slot on, and
//     gives up at the first that has moved one of its positions. It may pass
//     over archived ones, unless the job has gone back in any log since.
//  2. So only the first manifest to move the claimed position can list its
//     files. That manifest decides their fate, and no clock or group does.
type claim struct {
	slot
	// key and position are hashes of the partition and of where it must be.
	key, position string
}

const noPosition = "new"

var claimPattern = regexp.MustCompile(`^([A-Za-z0-9_-]+)\.(\d{1,18})\.([0-9a-f]{16})\.([0-9a-f]{16}|new)\.[^.]+\.tmp$`)

func (c claim) stagedName(unique string) string {
	return c.slot.stagedName(c.key + "." + c.position + "." + unique)
}

func claimOf(staged string) (claim, bool) {
	m := claimPattern.FindStringSubmatch(staged)
	if m == nil {
		return claim{}, false
	}
	number, err := strconv.ParseInt(m[2], 10, 64)
	return claim{slot{m[1], number}, m[3], m[4]}, err == nil
}

// Other processes compute these hashes too, so they must never change.
func hashKey(k sink.Key) string {
	return shortHash("%q %q %d", k.Source, k.Partition.Topic, k.Partition.Index)
}

func hashPosition(p sink.Position) string {
	if e := p.LeaderEpoch; e.Known {
		return shortHash("%q %d %d %t %d %d", p.TopicID, p.Offset, p.Epoch, p.Deleted, e.Number, e.Start)
	}
	return shortHash("%q %d %d %t", p.TopicID, p.Offset, p.Epoch, p.Deleted)
}

func shortHash(format string, args ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, format, args...))
	return fmt.Sprintf("%x", sum[:8])
}

// holdsIn takes the claim to have held in the manifest before.
func (c claim) holdsIn(m *manifest) bool {
	for k, p := range m.Receipt.Positions {
		if hashKey(k) == c.key {
			return hashPosition(p) == c.position
		}
	}
	return m.ChangedOnly || c.position == noPosition
}

// stake gives a balanced batch its claim.
func (t *txn) stake() error {
	if t.sink.keepsSparkLog() {
		return errors.New("the folder's _spark_metadata log has room for one writer; write a balanced job to another folder")
	}
	i := slices.IndexFunc(t.batch.Moves, func(m sink.Move) bool { return m.New || m.From != m.To })
	if i < 0 {
		return fmt.Errorf("balanced batch %d moves no position", t.batch.BatchID)
	}
	m := t.batch.Moves[i]
	if t.claim = (&claim{t.slot, hashKey(m.Key), hashPosition(m.From)}); m.New {
		t.claim.position = noPosition
	}
	return nil
}

func (t *txn) stagedName(unique string) string {
	if t.claim != nil {
		return t.claim.stagedName(unique)
	}
	return t.slot.stagedName(unique)
}

// commitBalanced takes the first slot that is free. A lost race costs the
// reading of the winner's manifest, and the staged files stay as they are.
func (t *txn) commitBalanced(ctx context.Context, o sink.Outcome, m *manifest) (err error) {
	if err := t.prepare(ctx, m); err != nil {
		return errors.Join(t.follow(ctx, nil), err)
	}
	for err = t.offer(ctx, o, m); err != nil; err = t.offer(ctx, o, m) {
		if !errors.Is(err, fs.ErrExist) && !errors.Is(err, errArchived) {
			return err
		}
	}
	// This commit may have decided the files of a worker that has died.
	t.chain.litter = true
	if err := t.publish(ctx, m); err != nil {
		return err
	}
	t.sink.pruneIfDue(ctx, t.chain)
	return nil
}

// offer tries for the slot after the head.
func (t *txn) offer(ctx context.Context, o sink.Outcome, m *manifest) (err error) {
	c := t.chain
	// A network file system may report its own repeated request as a clash.
	if err := t.follow(ctx, m.Files); errors.Is(err, errOwnManifest) {
		return c.confirm(ctx, t.slot.number-1)
	} else if err != nil {
		return err
	}
	if c.published != c.length {
		if err := t.sink.sweep(ctx, c); err != nil {
			return err
		}
	}
	if m.Receipt, err = t.batch.Next(t.before, o); err != nil {
		return err
	}
	t.offered = true
	return c.extend(ctx, t.slot.number, m, t.before)
}

// rejoin moves the attempt's slot to the head, from one that the archive has passed.
func (t *txn) rejoin(ctx context.Context) error {
	c := t.chain
	c.forget()
	if err := c.refresh(ctx); err != nil {
		return err
	}
	was, now := cmp.Or(t.before, &sink.Receipt{}), c.receipt()
	if now == nil || now.Rewound != was.Rewound || now.Replaced != was.Replaced {
		return t.fenced()
	}
	t.slot.number, t.before = c.length, now
	return t.batch.Check(now)
}

var errOwnManifest = errors.New("the manifest is this attempt's")

// follow moves the attempt's slot past the manifests that others have created.
func (t *txn) follow(ctx context.Context, own []dataFile) error {
	for ctx.Err() == nil {
		m, err := readManifest(ctx, t.sink.store, manifestName(t.slot.chain, t.slot.number))
		if errors.Is(err, fs.ErrNotExist) {
			return t.rejoinIfArchived(ctx)
		} else if err != nil {
			return err
		}
		m = m.completed(t.before)
		t.slot.number++
		t.before, t.chain.length, t.chain.head = m.Receipt, t.slot.number, m
		if len(own) > 0 && slices.EqualFunc(m.Files, own, func(a, b dataFile) bool { return a.Staged == b.Staged }) {
			if err := t.sink.store.Settle(ctx, chainDir(t.slot.chain)); err != nil {
				return err
			}
			return errOwnManifest
		}
		t.offered = false
		if err := t.batch.Check(m.Receipt); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (t *txn) rejoinIfArchived(ctx context.Context) error {
	if gone, err := t.chain.isArchived(ctx, t.slot.number); !gone {
		return err
	}
	return t.rejoin(ctx)
}

// settleClaims settles those of the staged files whose claims the job's
// manifests have decided, as far as the head. It reports whether any are left.
func (s *folderSink) settleClaims(ctx context.Context, names []string, own *chain) (open bool, err error) {
	claims := map[claim][]string{}
	for _, name := range names {
		if c, ok := claimOf(name); ok && c.chain == own.name {
			claims[c] = append(claims[c], name)
		}
	}
	for c, staged := range claims {
		if c.number >= own.length || c.holdsIn(own.head) {
			open = true
			continue
		}
		at, found, err := own.decider(ctx, c)
		if found {
			_, err = s.settle(ctx, at, staged, own)
		}
		if err != nil {
			return false, err
		}
		open = open || !found
	}
	return open, nil
}

// decider finds the slot that decides a claim which the head no longer holds. If
// that is archived, so that its files have their names, it gives the first that is
// not. It finds none if the archive grows meanwhile.
func (c *chain) decider(ctx context.Context, of claim) (at slot, found bool, err error) {
	if gone, err := c.isArchived(ctx, c.length-1); gone || err != nil {
		return at, false, err
	}
	first := max(of.number, c.archived)
	for at = (slot{c.name, first}); at.number < c.length-1; at.number++ {
		var m *manifest
		m, err = readManifest(ctx, c.store, manifestName(c.name, at.number))
		if err != nil || !of.holdsIn(m) {
			break
		}
	}
	if gone, lookErr := c.isArchived(ctx, first); gone || lookErr != nil {
		return at, false, lookErr
	}
	return at, err == nil, err
}
