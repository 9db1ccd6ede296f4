package parquet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"

	"github.com/weir/weir/internal/storage"
)

const stagingDir = "_weir/staging"

// A slot is the one manifest that may name a staged file. The file's name says
// which, so any process can settle its fate once that manifest exists.
type slot struct {
	chain  string
	number int64
}

var stagedPattern = regexp.MustCompile(`^([A-Za-z0-9_-]+)\.(\d{1,18})\.[^.]+\.tmp$`)

func (s slot) stagedName(unique string) string {
	return fmt.Sprintf("%s.%d.%s.tmp", s.chain, s.number, unique)
}

func slotOf(staged string) (slot, bool) {
	m := stagedPattern.FindStringSubmatch(staged)
	if m == nil {
		return slot{}, false
	}
	number, err := strconv.ParseInt(m[2], 10, 64)
	return slot{m[1], number}, err == nil
}

// sweep settles every staged file whose manifest exists, whichever job it
// belongs to: a backfill without a checkpoint never comes back for its own.
func (s *folderSink) sweep(ctx context.Context, own *chain) error {
	// The head may be a killed process's, which has not made it durable.
	if err := s.store.Settle(ctx, chainDir(own.name)); err != nil {
		return err
	}
	names, err := s.store.List(ctx, stagingDir)
	if err != nil {
		return err
	}
	slots := map[slot][]string{}
	for _, name := range names {
		if at, ok := slotOf(name); ok {
			slots[at] = append(slots[at], name)
		}
	}
	if own.litter, err = s.settleClaims(ctx, names, own); err != nil {
		return err
	}
	for at, staged := range slots {
		decided, err := s.settle(ctx, at, staged, own)
		if err != nil {
			return err
		}
		own.litter = own.litter || (!decided && at.chain == own.name)
	}
	own.published = own.length
	return nil
}

// settle publishes the staged files that a slot's manifest lists and deletes
// the others. It leaves them all, and returns false, if the slot is still open.
func (s *folderSink) settle(ctx context.Context, at slot, staged []string, own *chain) (decided bool, err error) {
	m, err := readManifest(ctx, s.store, manifestName(at.chain, at.number))
	end, endErr := archive{s.store, at.chain}.end(ctx)
	switch {
	case endErr != nil:
		return false, endErr
	case at.number < end:
		m, err = &manifest{}, nil // its files have their names, so the others are litter
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	}
	if err == nil {
		err = s.store.Settle(ctx, chainDir(at.chain))
	}
	// Until Spark's log has an owner, its batch ids say nothing of other jobs.
	if err == nil && (s.owner != nil || at.chain == own.name) {
		var lost bool
		if lost, err = s.superseded(ctx, m); lost {
			m.Files = nil
		}
	}
	if err != nil {
		return false, err
	}
	moves, reservations, err := s.movesDue(ctx, m, staged)
	if err != nil {
		return false, err
	}
	kept := map[string]bool{reservations: true, m.Marker: true}
	for _, f := range m.Files {
		kept[f.Staged] = true
	}
	for _, name := range staged {
		if kept[name] {
			continue
		}
		if err := s.discard(ctx, name); err != nil {
			return false, err
		}
	}
	if len(moves) > 0 {
		s.config.Logger.Info("publishing the files of a committed batch",
			"job", m.Receipt.Job, "batch", m.Receipt.BatchID, "files", len(moves))
	}
	return true, s.publish(ctx, m, moves, reservations)
}

// movesDue returns the moves for those of a manifest's files that are staged.
// While it has reservations they are all due, and it returns their staged name.
func (s *folderSink) movesDue(ctx context.Context, m *manifest, staged []string) (moves []storage.Move, reservations string, err error) {
	if len(m.Files) == 0 {
		return nil, "", nil
	}
	reserved, err := s.readReservations(ctx, reservationsName(m))
	if reserved != nil {
		reservations = reservationsName(m)
	}
	isStaged := map[string]bool{}
	for _, name := range staged {
		isStaged[name] = true
	}
	for _, f := range m.Files {
		move := f.move()
		move.Reservation = reserved[f.Staged]
		if move.Reservation != nil || isStaged[f.Staged] {
			moves = append(moves, move)
		}
	}
	return moves, reservations, err
}
