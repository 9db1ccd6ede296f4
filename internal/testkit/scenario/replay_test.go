package scenario

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/conn/sqldb/sqltest"
	"github.com/weir/weir/internal/testkit/deltatest"
	"github.com/weir/weir/internal/testkit/kafkatest"
)

// answer runs another command than run on the job, which must succeed, and returns its output.
func (s *scene) answer(params []string, command string, flags ...string) []byte {
	s.t.Helper()
	cmd := s.command(params...)
	cmd.Args = append([]string{cmd.Path, command, "job.yaml"}, flags...)
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("weir %s: %v\n%s%s", command, err, out, cmd.Stderr)
	}
	return out
}

// wantReplay previews a replay and makes it. Both must give each sink's rows, failing and held records.
func (s *scene) wantReplay(want string, params ...string) {
	s.t.Helper()
	for _, flags := range [][]string{{"--json"}, {"--json", "--yes"}} {
		var report engine.ReplayReport
		out := s.answer(params, "replay", flags...)
		s.must(json.Unmarshal(out, &report))
		var got [][3]int64
		for _, r := range report.Sinks {
			got = append(got, [3]int64{r.Rows, r.Failing, r.Held})
		}
		if fmt.Sprint(got) != want {
			s.t.Fatalf("replay %v gives %v, want %s:\n%s", flags, got, want, out)
		}
	}
}

const refusingJob = `
connections: {db: {url: "${URL}"}}
sources:
  - {brokers: "${BROKERS}", subscribe: "${TOPIC}", startingOffsets: earliest, format: binary, includeHeaders: true, onBadRecord: deadLetter}
transforms:
  - select: [partition, offset, "unix_millis(timestamp) AS millis", "hex(key) AS k", "hex(value) AS v", "to_json(headers) AS h"]
sinks:
  - sql: {connection: db, table: picky, mapping: {offset: n, millis: millis, k: k, v: v, h: h}}
  - sql: {connection: db, table: every, mapping: {offset: n, millis: millis, k: k, v: v, h: h}}
deadLetter: {sql: {connection: db, table: letters}}
trigger: availableNow
checkpoint: checkpoint
`

func TestAReplayFromATableGivesTheRecordsAsTheyWere(t *testing.T) {
	sqltest.Each(t, func(db *sqltest.Server) {
		s, url := newScene(db.TB.(*testing.T), 1), "URL="+db.URL
		s.writeJob(refusingJob)
		db.Exec("CREATE TABLE picky (n BIGINT PRIMARY KEY, millis BIGINT, k TEXT, v TEXT, h TEXT)", "INSERT INTO picky (n) VALUES (0), (1), (2), (3)")
		s.Produce(s.topic,
			kafkatest.Record{Key: []byte{}, Value: []byte("\xff\x00\\x41"), Timestamp: time.Now().Add(-time.Hour)},
			kafkatest.Record{Key: []byte("\x00"), Headers: []kgo.RecordHeader{{Key: "a", Value: []byte("\x80")}, {Key: "a"}, {Key: "é", Value: []byte{}}}},
			kafkatest.Record{Value: []byte{}},
			kafkatest.Record{Value: []byte("12")},
			kafkatest.Record{Value: []byte("taken")},
		)
		s.run(0, url)
		db.Exec("DELETE FROM picky WHERE n < 3")
		s.wantReplay("[[3 1 0] [0 0 0]]", url)
		db.Exec("DELETE FROM picky WHERE millis IS NULL")
		s.wantReplay("[[1 0 0] [0 0 0]]", url)
		s.wantReplay("[[0 0 0] [0 0 0]]", url)
		db.Want("SELECT n, millis, k, v, h FROM picky ORDER BY n", db.Rows("SELECT n, millis, k, v, h FROM every ORDER BY n")...)
		db.Want("SELECT count(*) FROM letters", "4")
		s.wantIn(string(s.answer([]string{url}, "verify")), "no problem found")
	})
}

// upsertsJob takes the start of each sink's keys, up to its name.
const upsertsJob = `
connections: {db: {url: "${URL}"}}
sources:
  - brokers: ${BROKERS}
    subscribe: ${TOPIC}
    startingOffsets: earliest
    format: json
    schema: id INT, v ${TYPE:-INT}, seq INT, gone BOOLEAN
    metadata: [offset]
    onBadRecord: deadLetter
transforms:
  - derive: {v: CAST(v AS BIGINT)}
sinks:
  - %[1]s plain, mode: upsert, key: [id]}
    transforms: [{drop: [kafka_offset]}]
  - %[1]s placed, mode: upsert, key: [id]}
  - %[1]s sequenced, mode: upsert, key: [id], sequenceBy: seq, deleteWhen: gone}
    transforms: [{drop: [kafka_offset]}]
  - %[1]s deleting, mode: upsert, key: [id], deleteWhen: gone}
deadLetter: {parquet: {path: letters}}
trigger: availableNow
checkpoint: checkpoint
`

// replayIntoUpserts returns, for each sink, the ids and values that it must then have.
func replayIntoUpserts(s *scene, url, sinks string) map[string][]string {
	s.writeJob(fmt.Sprintf(upsertsJob, sinks))
	const bad = 3000000000
	change := func(id, v, seq int64, gone bool) string {
		return fmt.Sprintf(`{"id":%d,"v":%d,"seq":%d,"gone":%t}`, id, v, seq, gone)
	}
	s.Produce(s.topic, kafkatest.Values(0,
		change(1, bad, 1, false), change(1, 2, 2, false), // overtaken
		change(2, 1, 1, false), change(2, bad, 2, false), // the newest
		change(3, bad, 1, false), change(3, 0, 2, true), // deleted since
		change(4, bad, 1, false), change(4, bad+1, 2, false), // the key's only rows
		change(5, bad, 1, false), change(5, 2, 1, false), // overtaken with the same sequence
		change(6, 1, 1, false), change(6, bad, 2, true), // a delete
	)...)
	s.run(0, "URL="+url)
	s.wantReplay("[[2 0 5] [7 0 0] [6 0 1] [4 0 3]]", "URL="+url, "TYPE=BIGINT")
	s.wantReplay("[[0 0 5] [0 0 0] [0 0 1] [0 0 3]]", "URL="+url, "TYPE=BIGINT")
	return map[string][]string{
		"plain":     {"1|2", "2|1", "3|0", "4|3000000001", "5|2", "6|1"},
		"placed":    {"1|2", "2|3000000000", "3|0", "4|3000000001", "5|2", "6|3000000000"},
		"sequenced": {"1|2", "2|3000000000", "4|3000000001", "5|2"},
		"deleting":  {"1|2", "2|3000000000", "5|2"},
	}
}

func TestAReplayNeverPutsAnOldRowOverANewOneInADatabase(t *testing.T) {
	sqltest.Each(t, func(db *sqltest.Server) {
		s := newScene(db.TB.(*testing.T), 1)
		for table, want := range replayIntoUpserts(s, db.URL, "sql: {connection: db, table:") {
			db.Want("SELECT id, v FROM "+table+" ORDER BY id", want...)
		}
		s.wantIn(string(s.answer([]string{"URL=" + db.URL}, "verify")), "no problem found")
	})
}

func TestTwoReplaysBesideBalancedWorkersWriteEachLetterOnce(t *testing.T) {
	f := newFleet(t, sqltest.Kinds[0])
	f.writeJob(strings.Replace(balancedJob, "schema: id BIGINT", "schema: id ${TYPE:-INT}", 1) + "transforms: [{derive: {id: CAST(id AS BIGINT)}}]\n")
	f.start()
	f.start()
	const perRound = 2 * fleetPartitions
	params, letters := []string{"DB=" + f.db.URL, "TYPE=BIGINT"}, 0
	for round := 1; round <= 2; round++ {
		for i := range int32(perRound) {
			letters++
			f.Produce(f.topic, kafkatest.Values(i%fleetPartitions, fmt.Sprintf(`{"id":%d}`, 3000000000+letters))...)
		}
		for deadline := time.Now().Add(f.patience); !f.db.Has("letters") || f.db.Rows("SELECT count(*) FROM letters")[0] != fmt.Sprint(letters); {
			if time.Sleep(20 * time.Millisecond); time.Now().After(deadline) {
				t.Fatal("the workers have not written the dead letters")
			}
		}
		rival := f.command(params...)
		rival.Args = []string{rival.Path, "replay", "job.yaml", "--yes"}
		f.must(rival.Start())
		f.answer(params, "replay", "--yes")
		if err := rival.Wait(); err != nil {
			t.Fatalf("%v\n%s", err, rival.Stderr)
		}
	}
	// A sink that had yet to take a letter's batch gets its row now.
	for deadline := time.Now().Add(f.patience); !strings.Contains(string(f.answer(params, "replay", "--yes", "--json")), `"stillOpen": 0`); {
		if time.Now().After(deadline) {
			t.Fatal("some letters stay open")
		}
	}
	f.wantIDs(3000000001, 3000000001+int64(letters))
	f.db.Want("SELECT count(*), count(DISTINCT id) FROM t", fmt.Sprint(letters, "|", letters))
	f.wantIn(string(f.answer(params, "verify")), "no problem found")
}

func TestAReplayNeverPutsAnOldRowOverANewOneInDelta(t *testing.T) {
	s := newScene(t, 1)
	for table, want := range replayIntoUpserts(s, "sqlite:unused.db", "delta: {path:") {
		got := deltatest.Rows(t, filepath.Join(s.dir, table), "id", "v")
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s has %v, want %v", table, got, want)
		}
	}
	s.wantIn(string(s.answer([]string{"URL=sqlite:unused.db"}, "verify")), "no problem found")
}

// snapshotsJob takes the start of each sink's keys, up to its name.
const snapshotsJob = `
connections: {db: {url: "${URL}"}}
sources:
  - brokers: ${BROKERS}
    subscribe: ${TOPIC}
    startingOffsets: earliest
    format: json
    envelope: debezium
    sourceColumns: [lsn]
    onTombstone: delete
    keyFormat: json
    keySchema: id INT
    schema: id INT, v ${TYPE:-INT}
    metadata: [offset]
    onBadRecord: deadLetter
transforms:
  - derive: {v: CAST(v AS BIGINT)}
sinks:
  - %[1]s bare, mode: upsert, key: [id], sequenceBy: _source_lsn}
    transforms: [{drop: [kafka_offset]}]
  - %[1]s placed, mode: upsert, key: [id], sequenceBy: _source_lsn}
deadLetter: {parquet: {path: letters}}
trigger: availableNow
checkpoint: checkpoint
`

func tombstone(id int) kafkatest.Record {
	return kafkatest.Record{Key: fmt.Appendf(nil, `{"id":%d}`, id)}
}

func changeEvent(op string, id int, v, lsn int64) kafkatest.Record {
	r := tombstone(id)
	r.Value = fmt.Appendf(nil, `{"op":%q,"after":{"id":%d,"v":%d},"source":{"lsn":%d}}`, op, id, v, lsn)
	return r
}

// replayAfterSnapshots returns, for each sink, the ids and values that it must then have.
func replayAfterSnapshots(s *scene, url, sinks string) map[string][]string {
	s.writeJob(fmt.Sprintf(snapshotsJob, sinks))
	const bad = 3000000000
	change := changeEvent
	batch := func(records ...kafkatest.Record) {
		s.Produce(s.topic, records...)
		s.run(0, "URL="+url)
	}
	batch(
		change("c", 1, 1, 10), change("u", 1, bad, 11), change("r", 1, 2, 12), // a snapshot has overtaken it
		change("c", 2, 1, 13), change("u", 2, bad, 14), // the newest, as only offsets show
		change("c", 3, bad, 15), // the key's only row
	)
	s.wantReplay("[[1 0 2] [2 0 1]]", "URL="+url, "TYPE=BIGINT")
	batch(change("c", 4, 1, 16), change("u", 4, bad, 17), change("c", 5, bad, 18))
	batch(tombstone(4), tombstone(5))
	batch(change("c", 6, 1, 19), change("u", 6, bad, 20), change("c", 7, bad, 21)) // nothing has come since
	s.wantReplay("[[2 0 4] [2 0 3]]", "URL="+url, "TYPE=BIGINT")
	s.wantIn(string(s.answer([]string{"URL=" + url, "TYPE=BIGINT"}, "replay")), "a snapshot or a delete without a sequence")
	return map[string][]string{
		"bare":   {"1|2", "2|1", "3|3000000000", "6|3000000000", "7|3000000000"},
		"placed": {"1|2", "2|3000000000", "3|3000000000", "6|3000000000", "7|3000000000"},
	}
}

func TestAReplayUndoesNoSnapshotOrTombstoneInADatabase(t *testing.T) {
	sqltest.Each(t, func(db *sqltest.Server) {
		s := newScene(db.TB.(*testing.T), 1)
		for table, want := range replayAfterSnapshots(s, db.URL, "sql: {connection: db, table:") {
			db.Want("SELECT id, v FROM "+table+" ORDER BY id", want...)
		}
	})
}

func TestAReplayUndoesNoSnapshotOrTombstoneInDelta(t *testing.T) {
	s := newScene(t, 1)
	for table, want := range replayAfterSnapshots(s, "sqlite:unused.db", "delta: {path:") {
		got := deltatest.Rows(t, filepath.Join(s.dir, table), "id", "v")
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s has %v, want %v", table, got, want)
		}
	}
}

func TestLettersThatACatchUpWroteReviveNoDeletedKey(t *testing.T) {
	const url, bad = "URL=sqlite:unused.db", 3000000000
	s := newScene(t, 1)
	s.writeJob(fmt.Sprintf(snapshotsJob, "delta: {path:"))
	batch := func(records ...kafkatest.Record) {
		s.Produce(s.topic, records...)
		s.run(0, url)
	}
	letters, backup := filepath.Join(s.dir, "letters"), filepath.Join(s.dir, "backup")
	batch(changeEvent("c", 1, 1, 10))
	s.must(os.CopyFS(backup, os.DirFS(letters)))
	batch(changeEvent("c", 2, bad, 11))
	batch(tombstone(2))
	batch(changeEvent("c", 3, 1, 12))
	s.must(os.RemoveAll(letters))
	s.must(os.Rename(backup, letters))
	s.answer([]string{url}, "reset", "--to", "sinks", "--yes")
	batch(changeEvent("c", 4, bad, 13)) // nothing has come since
	s.wantReplay("[[1 0 1] [1 0 1]]", url, "TYPE=BIGINT")
	for _, table := range []string{"bare", "placed"} {
		if got := slices.Sorted(slices.Values(deltatest.Rows(t, filepath.Join(s.dir, table), "id"))); !slices.Equal(got, []string{"1", "3", "4"}) {
			t.Errorf("%s has the keys %v", table, got)
		}
	}
}
