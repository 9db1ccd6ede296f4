package replay

import "github.com/weir/weir/sink"

// CountOpen says how many dead letters some sink may still lack, from receipts alone:
// the dead-letter sink's, and those of the other sinks' replays, of which any may be nil.
// It counts those that a reset has read again until a replay has noted that.
func CountOpen(letters *sink.Receipt, replays []*sink.Receipt) int64 {
	there, last := letters.Rows-letters.Removed, latestCount(replays)
	// A dead-letter sink that has been replaced starts at later offsets.
	if last.Number == 0 || letters.Rows < last.Letters || sumOrigins(letters) > last.Origins {
		return there
	}
	return min(there, last.Open+letters.Rows-last.Letters)
}

func latestCount(replays []*sink.Receipt) (last sink.Replayed) {
	for _, r := range replays {
		if r != nil && r.Replayed != nil && r.Replayed.Number > last.Number {
			last = *r.Replayed
		}
	}
	return last
}

func sumOrigins(r *sink.Receipt) (sum int64) {
	for _, origin := range r.Origins {
		sum += origin
	}
	return sum
}
