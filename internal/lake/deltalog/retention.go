package deltalog

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// FileExpiry is the time before which a removed file, and its tombstone, have expired.
// It is zero, which is before everything, under a retention that cannot be read.
func (h *Head) FileExpiry() time.Time {
	return expiry(cmp.Or(h.Metadata.property("delta.deletedFileRetentionDuration"), "1 week"))
}

// LogExpiry is [Head.FileExpiry] for the log's entries. It is also zero if the table turns their clean-up off.
func (h *Head) LogExpiry() time.Time {
	if !strings.EqualFold(cmp.Or(h.Metadata.property("delta.enableExpiredLogCleanup"), "true"), "true") {
		return time.Time{}
	}
	return expiry(cmp.Or(h.Metadata.property("delta.logRetentionDuration"), "30 days"))
}

// Expired reports whether the tombstone is from before a time. One without a time never is.
func (r *Remove) Expired(expiry time.Time) bool {
	return r.DeletionTimestamp != nil && *r.DeletionTimestamp < expiry.UnixMilli()
}

// property finds one in any letter case, since not every client corrects that.
func (m *Metadata) property(name string) string {
	if _, exact := m.Configuration[name]; !exact {
		for key := range m.Configuration {
			if strings.EqualFold(key, name) {
				name = key
			}
		}
	}
	return strings.TrimSpace(m.Configuration.Get(name))
}

var intervalUnits = map[string]time.Duration{
	"week": 7 * 24 * time.Hour, "day": 24 * time.Hour, "hour": time.Hour,
	"minute": time.Minute, "second": time.Second, "millisecond": time.Millisecond,
}

func expiry(retention string) time.Time {
	words := strings.Fields(strings.TrimPrefix(strings.ToLower(retention), "interval"))
	if len(words) == 0 || len(words)%2 != 0 {
		return time.Time{}
	}
	at := time.Now().UnixMilli()
	for pair := range slices.Chunk(words, 2) {
		n, err := strconv.ParseUint(pair[0], 10, 31)
		unit, known := intervalUnits[strings.TrimSuffix(pair[1], "s")]
		if at -= int64(n) * unit.Milliseconds(); err != nil || !known || at < 0 {
			return time.Time{}
		}
	}
	return time.UnixMilli(at)
}
