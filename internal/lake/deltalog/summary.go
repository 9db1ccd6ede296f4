package deltalog

import (
	"context"
	"encoding/json"
)

const (
	summaryName    = Dir + "/_weir_summary"
	summaryVersion = 1
	// summaryInterval bounds the entries of its own that a writer reads at start-up.
	// It grows with the summary, to keep a commit's share of that at txnsPerCommit.
	summaryInterval, maxSummaryInterval = 10, 100
	txnsPerCommit                       = 20
)

// A summary is a recent head. It spares start-up the listing of the log and the
// reading of a checkpoint, which both grow with the table. It counts only while
// the entry that it was made from is in the log.
type summary struct {
	Format int `json:"version"`
	// Sum is the digest of Head, which nothing else could show to be damaged.
	Sum  string          `json:"sum"`
	Head json.RawMessage `json:"head"`
}

// readSummary leaves the head alone if there is no summary that it can use.
func (l *Log) readSummary(ctx context.Context) error {
	data, err := l.getOptional(ctx, summaryName)
	var s summary
	h := emptyHead()
	if json.Unmarshal(data, &s) == nil && s.Format == summaryVersion && s.Sum == digest(s.Head) && json.Unmarshal(s.Head, &h) == nil {
		l.Head, l.summarized = h, h.Version
	}
	return err
}

func (l *Log) summarize(ctx context.Context) {
	if l.summarized != noVersion && l.Version-l.summarized < max(summaryInterval, min(int64(len(l.Txns))/txnsPerCommit, maxSummaryInterval)) {
		return
	}
	l.summarized = l.Version
	head, err := json.Marshal(l.Head)
	if err == nil {
		err = l.putJSON(ctx, summaryName, summary{summaryVersion, digest(head), head})
	}
	if err != nil {
		l.logger.Warn("could not save the summary of a Delta log, so start-up may be slower", "error", err)
	}
}

func (f folder) putJSON(ctx context.Context, name string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return f.store.Put(ctx, name, append(data, '\n'))
}
