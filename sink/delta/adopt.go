package delta

import (
	"context"

	"github.com/weir/weir/internal/lake/datafile"
	"github.com/weir/weir/sink"
)

// SparkRecord gives the version of the txn under the query's id.
func (s *tableSink) SparkRecord(ctx context.Context, _, queryID string) (sink.SparkRecord, error) {
	if err := s.refresh(ctx); err != nil || queryID == "" {
		return sink.SparkRecord{BatchID: sink.NoBatch}, err
	}
	id, _ := s.sparkBatch(queryID)
	return sink.SparkRecord{BatchID: id, OtherQueries: s.otherQueries(queryID)}, nil
}

// Orphans names the Parquet files that the log neither adds nor removes.
// A batch that some writer has under way is among them.
func (s *tableSink) Orphans(ctx context.Context, _ string) ([]string, error) {
	names, err := s.orphans(ctx)
	for i, name := range names {
		names[i] = s.store.Path(name)
	}
	return names, err
}

func (s *tableSink) orphans(ctx context.Context) ([]string, error) {
	found, err := datafile.List(ctx, s.store)
	if err == nil {
		err = s.refresh(ctx)
	}
	if err != nil || s.log.Metadata == nil {
		return nil, err
	}
	return s.log.Snapshot().Unlisted(ctx, found)
}
