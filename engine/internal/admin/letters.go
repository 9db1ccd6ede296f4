package admin

import (
	"context"
	"fmt"

	"github.com/weir/weir/engine/internal/history"
	"github.com/weir/weir/engine/internal/replay"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/audit"
)

// Replay puts a job's dead letters through it, or previews that.
func Replay(ctx context.Context, j Job, apply, giveUp bool, workers int, memory int64) (replay.Report, error) {
	describe := func(t *history.Target) audit.Request {
		r := j.auditOf(t).Request
		r.Workers = workers
		return r
	}
	return replay.Run(ctx, replay.Config{Committer: j.Committer, Request: describe, Apply: apply, GiveUp: giveUp, Memory: memory})
}

// addReplays counts replayed rows among their sinks', and the dead letters that are still open.
// The status has an entry for each of the history's targets.
func addReplays(ctx context.Context, h *history.History, s *Status) error {
	letters := h.DeadLetter()
	if !letters.Keeps() || letters.Unwritten() {
		return nil
	}
	var receipts []*sink.Receipt
	for i, t := range h.Targets() {
		own := s.Sinks[i].Receipt
		if t.ForLetters() || own == nil || own.Totals.Rejected == 0 && letters.Held().Rows == 0 {
			continue
		}
		replays, err := t.Receipt(ctx, sink.ReplayJob(h.Identity()))
		if err != nil {
			return fmt.Errorf("%s: %w", t, err)
		}
		s.Sinks[i].Receipt, receipts = own.WithReplays(replays), append(receipts, replays)
	}
	s.OpenLetters = replay.CountOpen(letters.Held(), receipts)
	return nil
}
