package sql_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/internal/conn/sqldb/sqltest"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/sql"
	"github.com/weir/weir/source"
)

func TestARemovalSpansThousandsOfPartitions(t *testing.T) {
	sqltest.Each(t, func(s *server) {
		j := s.Job("topic STRING, p INT, o BIGINT, job STRING", sql.Config{Table: "t", Mapping: []sql.Mapping{
			{Field: "topic", Column: "from topic"}, {Field: "p", Column: "p"}, {Field: "o", Column: "o"}, {Field: "job", Column: "job"},
		}})
		r := &sink.Removal{TopicField: "topic", PartitionField: "p", OffsetField: "o", JobField: "job"}
		var records []string
		add := func(topic string, p, offset int, job string) {
			records = append(records, fmt.Sprintf(`{"topic":%q,"p":%d,"o":%d,"job":%q}`, topic, p, offset, job))
		}
		for i := range 2400 {
			topic, p := "it's", 2*i
			if i >= 2100 {
				topic, p = fmt.Sprint("topic", i), 0
			}
			r.Spans = append(r.Spans, sink.Span{Partition: source.Partition{Topic: topic, Index: int32(p)}, From: int64(i + 1), Until: int64(i + 2)})
			r.Rows++
			add(topic, p, i+1, j.Name)
			if i%50 == 0 {
				add(topic, p, i, j.Name)
				add(topic, p, i+2, j.Name)
				add(topic, p+1, i+1, j.Name)
				add(strings.ToUpper(topic), p, i+1, j.Name)
				add(topic, p, i+1, strings.ToUpper(j.Name))
			}
		}
		s.Must(j.Write(append(records, `{"o":1}`)...))

		b := j.Next()
		b.Replace.Removal = r
		txn, err := j.Sinks[0].Begin(t.Context(), b)
		s.Must(err)
		s.Must(txn.Commit(t.Context(), sink.Outcome{}, nil))
		s.Want("SELECT count(*) FROM t", "241")
	})
}
