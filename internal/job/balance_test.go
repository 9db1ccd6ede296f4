package job

import (
	"strings"
	"testing"

	"github.com/weir/weir/source/kafka"
)

const balancedJob = `sinks: [parquet: {path: out}]
connections: {db: {url: "sqlite:x.db"}}
sources:
  - {id: a, brokers: "b:1", subscribe: t, groupMode: balance}
`

func TestABalancedJobRefusesWhatWorkersCannotShare(t *testing.T) {
	const second = `  - {id: b, brokers: "b:1", subscribe: t`
	edit := func(from, to string) string { return strings.Replace(balancedJob, from, to, 1) }
	toTable := edit("parquet: {path: out}", "sql: {connection: db, table: t}")
	for text, want := range map[string]string{
		balancedJob + "checkpoint: state":                                   ":5: checkpoint: with groupMode: balance the sinks hold",
		balancedJob + "trigger: availableNow":                               ":5: trigger: groupMode: balance is for streams",
		balancedJob + "stopWhen: {records: 5}":                              "no worker knows the job's count",
		balancedJob + "transforms: [dedup: {key: key, within: 1h}]":         "keeps state on one machine",
		balancedJob + second + "}":                                          ":5: sources: another source has groupMode: balance",
		balancedJob + second + ", groupMode: balance, groupId: weir-job-a}": "line 4 has the group weir-job-a too",
		toTable + "preActions: [{connection: db, sql: SELECT 1}]":           "set when: batch",
		edit("subscribe: t", "assign: {t: 0}"):                              "in place of assign",
		edit("subscribe: t", "subscribe: t, sessionTimeout: 45"):            "counts milliseconds",
		edit("parquet: {path: out}", "console: {}"):                         "add a parquet, delta or sql sink",
		edit("path: out", "path: out, sparkMetadata: true"):                 "room for one writer",

		balancedJob + "postActions: [{connection: db, when: batch, sql: SELECT 1}]": "not part of a SQL sink's transaction",
	} {
		if _, err := (fixture{}).build(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q for\n%s", err, want, text)
		}
	}
	l := fixture{}.mustBuild(t, toTable+second+", groupMode: Balance}\npostActions: [{connection: db, when: batch, sql: SELECT 1}]")
	if q := l.job.Query; q.Checkpoint != nil || q.Inputs[1].Source.(*kafka.Source).GroupID() != "weir-job-b" {
		t.Errorf("the job has the settings\n%s", settings(l))
	}
}
