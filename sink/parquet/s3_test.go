package parquet_test

import (
	"testing"

	"github.com/weir/weir/internal/storage/s3test"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/parquet"
	"github.com/weir/weir/sink/sinktest"
)

func TestSinkContractOnS3WithLostReplies(t *testing.T) {
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		folder := s3test.New(t)
		folder.DropWriteReplies(5)
		return sinktest.Target{
			Open: func() sink.Sink { return open(t, parquet.Config{Path: folder.URL("out")}) },
			IDs:  func() []int64 { return readIDs(t, folder.Download("out")) },
		}
	})
}
