//go:build linux

package main

import (
	"context"
	"fmt"
	"path/filepath"
	"syscall"
	"time"
)

// sparkKeyEvery picks the keys that Spark merges.
const sparkKeyEvery = 7

// A merge is one MERGE by Spark. Below a horizon, which is ahead of the records, it
// rewrites the job's rows as they are, and inserts, moves and deletes rows of its own.
// Those have the lowest sequence, so any record of their key must replace them.
type merge struct{ number, horizon int64 }

func (m merge) statement(tableName string) string {
	return fmt.Sprintf(`MERGE INTO %[1]s t
USING (SELECT id AS k, (id + %[2]d) %% 3 = 0 AS gone, %[2]d %% 2 AS shard, 'merge %[2]d' AS note FROM range(0, %[3]d, %[4]d, 1)) s ON t.k = s.k
WHEN MATCHED AND t.seq >= 0 THEN UPDATE SET note = t.note
WHEN MATCHED AND s.gone THEN DELETE
WHEN MATCHED THEN UPDATE SET shard = s.shard, note = s.note
WHEN NOT MATCHED AND NOT s.gone THEN INSERT (k, seq, shard, note) VALUES (s.k, -1, s.shard, s.note)`,
		tableName, m.number, m.horizon, sparkKeyEvery)
}

// rows returns Spark's own rows after the merge, had there been no records.
func (m merge) rows() table {
	own := table{}
	for key := int64(0); key < m.horizon; key += sparkKeyEvery {
		if (key+m.number)%3 != 0 {
			own[cells(key)] = foreignRow(m.number%2, fmt.Sprint("merge ", m.number))
		}
	}
	return own
}

// sparkName is the name of a Delta output in Spark's SQL.
func (j *job) sparkName(i int) string {
	if j.outputs[i].place == store {
		return fmt.Sprintf("delta.`s3a://%s/%s`", bucket, j.target(i))
	}
	return fmt.Sprintf("delta.`%s`", filepath.Join(string(j.disk), j.target(i)))
}

// giveSparkATurn holds the job in mid-batch while Spark works on its table. Spark
// checks that a version is free and then takes it, on a disk as in S3, so it could
// overwrite a commit of a job that runs. On a disk the job is mostly paused, and wakes
// with its batch out of date. A VACUUM would delete that batch's files.
func (j *job) giveSparkATurn(ctx context.Context, f fault) (blow, error) {
	b, r := blow{fault: f, jobs: []*job{j}}, j.round
	if j.uses(store) {
		r.hosts[store].spared.Lock()
		defer r.hosts[store].spared.Unlock()
	}
	r.spark.turn.Lock()
	defer r.spark.turn.Unlock()
	if _, err := j.aim(ctx, f.share); err != nil {
		return b, err
	}
	signal, outcome := syscall.SIGSTOP, "pause"
	if j.uses(store) || f.kind == sparkVacuum || f.dice%4 == 0 {
		signal, outcome = syscall.SIGKILL, "SIGKILL"
	}
	b.kind = kind(fmt.Sprintf("%s, then %s", outcome, f.kind))
	var err error
	b.at, err = j.holdDown(ctx, signal, func() error { return j.runSpark(ctx, f.kind) })
	return b, err
}

func (j *job) runSpark(ctx context.Context, k kind) error {
	name, r := j.sparkName(0), j.round
	statement := "OPTIMIZE " + name
	switch k {
	case sparkMerge:
		if err := j.checkKeys(ctx); err != nil {
			return err
		}
		j.merge = merge{number: j.merge.number + 1, horizon: r.producer.count.Load() + 2000}
		statement = j.merge.statement(name)
	case sparkVacuum:
		statement = "VACUUM " + name + " RETAIN 0 HOURS"
	}
	began := time.Now()
	result, err := r.spark.sql(ctx, statement)
	r.diary.Printf("%s: %s took %s: %.200q", j.name, k, time.Since(began).Round(time.Millisecond), result)
	return err
}

// checkKeys looks for keys with two rows, which a later batch might mend before the audit.
func (j *job) checkKeys(ctx context.Context) error {
	twice, err := j.round.spark.sql(ctx, "SELECT k, count(*) FROM "+j.sparkName(0)+" GROUP BY k HAVING count(*) > 1 LIMIT 5")
	if err == nil && twice != "" {
		return fmt.Errorf("job %s: these keys have several rows:\n%s", j.name, twice)
	}
	return err
}
