//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/google/uuid"

	"github.com/weir/weir/internal/testkit/testserver"
)

// mergeSteps gives each record the key and the sequence of mergeKey and sequence.
const mergeSteps = `transforms:
  - derive:
      k: CASE event % 4 WHEN 0 THEN event % 400 WHEN 1 THEN event DIV 2 ELSE event END
      seq: (id + pmod(amount, 600)) * 1000000 + id
`

// mergeKey spreads a key's records over partitions. Some keys change all the time,
// some again after half the round, when their rows have been compacted, and most
// hardly ever, so that no later batch mends them.
func (r record) mergeKey() int64 {
	switch r.event % 4 {
	case 0:
		return r.event % 400
	case 1:
		return r.event / 2
	}
	return r.event
}

// sequence follows the ids only roughly, so a record often loses to an earlier
// one, which may be a delete. No two are equal.
func (r record) sequence() int64 { return (r.id+(r.amount%600+600)%600)*1_000_000 + r.id }

// deletes spares the keys that Spark merges, which would else depend on who came last.
func (r record) deletes() bool { return r.id%5 == 0 && r.mergeKey()%sparkKeyEvery != 0 }

// latestRows is an upserted Delta table. A record's shard is random, so rows move
// between its partitions.
var latestRows = &view{
	name: "upserts",
	options: fmt.Sprintf("mode: upsert, key: [k], sequenceBy: seq, deleteWhen: 'id %% 5 = 0 AND k %% %d <> 0', partitionBy: [shard]",
		sparkKeyEvery),
	keys: "k", values: "seq," + rowColumns,
	model: func(e evidence) (table, error) {
		winners := map[int64]record{}
		for _, r := range e.good() {
			if rival, known := winners[r.mergeKey()]; !known || r.sequence() > rival.sequence() {
				winners[r.mergeKey()] = r
			}
		}
		want := e.merge.rows()
		for _, key := range e.earlierKeys {
			want[cells(key)] = foreignRow(0, "earlier")
		}
		for key, r := range winners {
			delete(want, cells(key))
			if !r.deletes() {
				want[cells(key)] = cells(r.sequence(), r.key(), r.line())
			}
		}
		return want, nil
	},
}

// foreignRow is one that no record made. Any record of its key has a higher sequence.
func foreignRow(shard int64, note string) string {
	return cells(-1, "None\tNone\tNone\tNone\tNone", shard, note)
}

// earlierKeys are those that a table starts with, half of which records may replace.
// They are enough for the job to keep its index on the disk, and none is Spark's.
func earlierKeys() (keys []int64) {
	for key := int64(-6000); key < 6000; key++ {
		if key%sparkKeyEvery != 0 {
			keys = append(keys, key)
		}
	}
	return keys
}

// writeEarlier makes a Parquet file of the keys in its input.
const writeEarlier = `import json, sys, pyarrow, pyarrow.parquet
keys = json.load(sys.stdin)
rows = pyarrow.table({"k": keys, "seq": [-1] * len(keys), "note": ["earlier"] * len(keys)})
pyarrow.parquet.write_table(rows, sys.stdout.buffer)`

var earlierFile = sync.OnceValues(func() ([]byte, error) {
	keys, err := json.Marshal(earlierKeys())
	if err != nil {
		return nil, err
	}
	cmd, err := testserver.PythonCommand(context.Background(), writeEarlier)
	if err != nil {
		return nil, err
	}
	cmd.Stdin = bytes.NewReader(keys)
	return capture(cmd, nil)
})

const earlierName = "shard=0/earlier.parquet"

const firstEntryName = "00000000000000000000.json"

// firstEntry is version 0 of an upserted table. Its retentions are so short that a
// round sees files and log entries go, and a paused copy wakes to find them gone.
func firstEntry(vectors bool, earlierBytes int) ([]byte, error) {
	type object = map[string]any
	var fields []object
	for column := range strings.SplitSeq("id long,event long,amount long,shard integer,note string,"+
		"kafka_partition integer,kafka_offset long,k long,seq long", ",") {
		name, dataType, _ := strings.Cut(column, " ")
		fields = append(fields, object{"name": name, "type": dataType, "nullable": true, "metadata": object{}})
	}
	schema, err := json.Marshal(object{"type": "struct", "fields": fields})
	if err != nil {
		return nil, err
	}
	protocol := `"minReaderVersion":1,"minWriterVersion":2`
	if vectors {
		protocol = `"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["deletionVectors"],"writerFeatures":["deletionVectors"]`
	}
	metadata, err := json.Marshal(object{
		"id": uuid.NewString(), "format": object{"provider": "parquet", "options": object{}},
		"schemaString": string(schema), "partitionColumns": []string{"shard"},
		"configuration": map[string]string{
			"delta.enableDeletionVectors":        fmt.Sprint(vectors),
			"delta.checkpointInterval":           "10",
			"delta.logRetentionDuration":         "interval 5 seconds",
			"delta.deletedFileRetentionDuration": "interval 5 seconds",
		},
	})
	add, noAdd := json.Marshal(object{
		"path": earlierName, "partitionValues": object{"shard": "0"}, "size": earlierBytes, "dataChange": true,
		"modificationTime": time.Now().UnixMilli(), "stats": fmt.Sprintf(`{"numRecords":%d}`, len(earlierKeys())),
	})
	return fmt.Appendf(nil, "{\"protocol\":{%s}}\n{\"metaData\":%s}\n{\"add\":%s}\n", protocol, metadata, add), errors.Join(err, noAdd)
}

// createMerged creates an upserted table: on a disk with deletion vectors, and in
// S3 without, so that its files are rewritten.
func (j *job) createMerged(ctx context.Context, i int) error {
	earlier, err := earlierFile()
	if err != nil {
		return err
	}
	entry, err := firstEntry(j.outputs[i].place == local, len(earlier))
	if err != nil {
		return err
	}
	return errors.Join(j.put(ctx, i, earlierName, earlier), j.put(ctx, i, "_delta_log/"+firstEntryName, entry))
}

// put writes a file into an output's folder.
func (j *job) put(ctx context.Context, i int, name string, data []byte) error {
	name = j.target(i) + "/" + name
	if j.outputs[i].place == store {
		_, err := j.round.s3Client().PutObject(ctx, &s3.PutObjectInput{Bucket: new(bucket), Key: &name, Body: bytes.NewReader(data)})
		return err
	}
	name = filepath.Join(string(j.disk), name)
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return os.WriteFile(name, data, 0o644)
}
