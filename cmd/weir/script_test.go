package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kfake"
	_ "modernc.org/sqlite"

	"github.com/weir/weir/internal/lake/parquetfile/parquetread"
	"github.com/weir/weir/internal/testkit/deltatest"
	"github.com/weir/weir/internal/testkit/kafkatest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"weir": main}) }

type (
	clusterKey struct{}
	testKey    struct{}
)

// TestScripts runs the transcripts in testdata. Each has a cluster of its own at
// $BROKERS, the examples at $EXAMPLES, and the commands below.
func TestScripts(t *testing.T) { testscript.Run(t, scriptParams(t)) }

func scriptParams(t *testing.T, broker ...kfake.Opt) testscript.Params {
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	return testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			cluster := kafkatest.Fake(env.T().(testing.TB), broker...)
			env.Values[clusterKey{}], env.Values[testKey{}] = cluster, env.T()
			env.Values[registryKey{}] = &lazyRegistry{}
			env.Setenv("BROKERS", strings.Join(cluster.Brokers, ","))
			env.Setenv("EXAMPLES", examples)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "topic": topic, "produce": produce, "trim": trim, "group": group,
			"rows": rows, "table": deltaRows, "query": query, "only": only, "running": running,
			"registry": registry, "register": register, "framed": framed, "escaped": escaped,
		},
	}
}

func cluster(ts *testscript.TestScript) *kafkatest.Cluster {
	return ts.Value(clusterKey{}).(*kafkatest.Cluster)
}

func number(ts *testscript.TestScript, text string) int32 {
	n, err := strconv.ParseInt(text, 10, 32)
	ts.Check(err)
	return int32(n)
}

// exits CODE COMMAND... runs a command that must fail with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != int(number(ts, args[0])) {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// topic NAME PARTITIONS creates a topic.
func topic(ts *testscript.TestScript, _ bool, args []string) {
	cluster(ts).CreateTopic(args[0], number(ts, args[1]))
}

// table FOLDER COLUMN... prints those columns of a Delta table's rows, sorted.
func deltaRows(ts *testscript.TestScript, _ bool, args []string) {
	found := deltatest.Rows(ts.Value(testKey{}).(testing.TB), ts.MkAbs(args[0]), args[1:]...)
	slices.Sort(found)
	fmt.Fprintln(ts.Stdout(), strings.Join(found, " "))
}

// produce TOPIC PARTITION VALUE... adds records. A number N stands for {"n":N}.
func produce(ts *testscript.TestScript, _ bool, args []string) {
	values := slices.Clone(args[2:])
	for i, value := range values {
		if _, err := strconv.Atoi(value); err == nil {
			values[i] = `{"n":` + value + "}"
		}
	}
	cluster(ts).ProduceValues(args[0], number(ts, args[1]), values...)
}

// trim TOPIC PARTITION OFFSET deletes the records below an offset.
func trim(ts *testscript.TestScript, _ bool, args []string) {
	cluster(ts).Trim(args[0], number(ts, args[1]), int64(number(ts, args[2])))
}

// group NAME prints a consumer group's offsets.
func group(ts *testscript.TestScript, _ bool, args []string) {
	committed, err := cluster(ts).Admin.FetchOffsets(context.Background(), args[0])
	ts.Check(err)
	for _, o := range committed.Sorted() {
		fmt.Fprintf(ts.Stdout(), "%s/%d=%d\n", o.Topic, o.Partition, o.At)
	}
}

// rows FOLDER COLUMN... prints the Parquet rows under a folder, sorted, on one line.
func rows(ts *testscript.TestScript, _ bool, args []string) {
	found, err := readRows(ts.MkAbs(args[0]), args[1:]...)
	ts.Check(err)
	fmt.Fprintln(ts.Stdout(), strings.Join(found, " "))
}

func readRows(folder string, columns ...string) (found []string, err error) {
	err = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".parquet" {
			return err
		}
		records, err := parquetread.ReadRows(path)
		for _, record := range records {
			var cells []string
			for _, column := range columns {
				cells = append(cells, fmt.Sprint(record[column]))
			}
			found = append(found, strings.Join(cells, ","))
		}
		return err
	})
	slices.Sort(found)
	return found, err
}

// query FILE SQL prints the one column that a query gives, on one line.
// FILE is a SQLite database, and may be a pattern with one match.
func query(ts *testscript.TestScript, _ bool, args []string) {
	files, _ := filepath.Glob(ts.MkAbs(args[0]))
	if len(files) != 1 {
		ts.Fatalf("%s matches %v", args[0], files)
	}
	db, err := sql.Open("sqlite", files[0])
	ts.Check(err)
	defer func() { ts.Check(db.Close()) }()
	result, err := db.Query(args[1])
	ts.Check(err)
	var values []string
	for result.Next() {
		var value string
		ts.Check(result.Scan(&value))
		values = append(values, value)
	}
	ts.Check(result.Err())
	fmt.Fprintln(ts.Stdout(), strings.Join(values, " "))
}

// only NAME... checks that the current folder holds nothing else.
func only(ts *testscript.TestScript, _ bool, args []string) {
	paths, _ := filepath.Glob(ts.MkAbs("*"))
	for _, path := range paths {
		if name := filepath.Base(path); name != ".tmp" && !slices.Contains(args, name) {
			ts.Fatalf("%s exists", name)
		}
	}
}

// running JOB waits until weir status says that the job is running.
func running(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if ts.Exec("weir", "status", args[0]) == nil && strings.Contains(ts.ReadFile("stdout"), "\nIt is running.\n") {
			return
		}
	}
	ts.Fatalf("%s is not running", args[0])
}
