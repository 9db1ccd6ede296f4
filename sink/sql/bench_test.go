package sql_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/weir/weir/internal/conn/sqldb/sqltest"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/sql"
)

const eventSchema = "event_id STRING, user_id BIGINT, event_type STRING, ts TIMESTAMP, country STRING, url STRING, " +
	"user_agent STRING, price DOUBLE, quantity INT, is_mobile BOOLEAN"

func events(n int) (records []string) {
	random := rand.New(rand.NewPCG(1, 1))
	for i := range n {
		records = append(records, fmt.Sprintf(`{"event_id":"%016x%016x","user_id":%d,"event_type":"click","ts":"2026-01-01T00:00:%02d.123Z",`+
			`"country":"DE","url":"https://shop.example.com/p/%d?ref=7","user_agent":"Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/1",`+
			`"price":%d.99,"quantity":3,"is_mobile":true}`, random.Uint64(), random.Uint64(), random.IntN(1e6), i%60, i, i%1000))
	}
	return records
}

// BenchmarkWrite commits one batch of b.N rows, in whole chunks of 20,000.
func BenchmarkWrite(b *testing.B) {
	const chunkRows = 20_000
	for _, kind := range sqltest.Kinds {
		for name, c := range map[string]sql.Config{"append": appendT, "upsert": {Table: "t", Mode: sql.Upsert, Key: []string{"event_id"}}} {
			b.Run(kind+"/"+name, func(b *testing.B) {
				s := sqltest.New(b, kind)
				j := s.Job(eventSchema, c)
				s.Must(j.Write())
				rows := j.Rows(chunk{Records: events(chunkRows)})
				b.ReportAllocs()
				b.ResetTimer()
				txn, err := j.Sinks[0].Begin(b.Context(), j.Next())
				s.Must(err)
				w, err := txn.NewWriter(b.Context(), 0)
				for n := 0; n < b.N && err == nil; n += chunkRows {
					_, err = w.Write(b.Context(), rows)
				}
				s.Must(err)
				s.Must(txn.Commit(b.Context(), sink.Outcome{}, nil))
			})
		}
	}
}

// BenchmarkGroups updates 10,000 stored groups in each batch. They are in a table with
// a primary key, or in one that Weir has created, with or without a null in every key.
func BenchmarkGroups(b *testing.B) {
	for _, kind := range sqltest.Kinds {
		for _, name := range []string{"primary", "created", "nulls"} {
			b.Run(kind+"/"+name, func(b *testing.B) {
				s := sqltest.New(b, kind)
				if name == "primary" {
					s.Exec("CREATE TABLE t (a BIGINT, b BIGINT, n BIGINT, PRIMARY KEY (a, b))")
				}
				j := s.Job("a BIGINT, b BIGINT, n BIGINT", sql.Config{Table: "t", Mode: sql.Upsert, Key: []string{"a", "b"}})
				j.Mode = sink.Update
				a := "1"
				if name == "nulls" {
					a = "null"
				}
				records := make([]string, 10_000)
				write := func() {
					for i := range records {
						records[i] = fmt.Sprintf(`{"a":%s,"b":%d,"n":%d}`, a, i, j.Batch)
					}
					s.Must(j.Write(records...))
				}
				write()
				for b.Loop() {
					write()
				}
			})
		}
	}
}
