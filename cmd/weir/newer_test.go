package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestWhatANewerReleaseStoredIsRefusedAndLeftAlone raises one version in the
// first sample, and then runs what would otherwise go on from it.
func TestWhatANewerReleaseStoredIsRefusedAndLeftAlone(t *testing.T) {
	const (
		run     = "run job.yaml --force"
		task    = "backfill task backfill.yaml --plan site/plan --index 0"
		raise   = `'"version":1' '"version":99'`
		refused = "site/checkpoint/weir/refused/1-7O5WZ4B7OHGLN3FKYFZKSQWEWZ-0"
		marker  = "site/checkpoint/weir/state/db/marker.format-version.000005."
	)
	dir := t.TempDir()
	for _, c := range []struct{ name, script, edit, command string }{
		{"parquet-table", "resume", "replace site/parquet/_weir/table.json " + raise, run},
		{"spark-log-owner", "resume", "replace site/parquet/_weir/spark.json " + raise, run},
		{"manifest", "resume", "replace site/parquet/_weir/jobs/job-5e8c9902207afaeb/00000000000000000001.json " + raise, run},
		{"delta-receipt", "resume", `replace site/delta/_delta_log/00000000000000000001.json 'format","version":1' 'format","version":99'`, run},
		{"source-note", "resume", "replace site/checkpoint/weir/sources/orders.json " + raise, run},
		{"offsets", "resume", "replace site/checkpoint/offsets/1 v1 v99", run},
		{"batch-detail", "resume", "replace site/checkpoint/weir/batches/1 " + raise, run},
		{"refused-rows", "resume", "replace " + refused + " " + raise, run},
		{"state", "resume", "mv " + marker + "018 " + marker + "099", run},
		{"positions", "resume", "query site/first.db 'UPDATE weir_positions SET version = 99'", run},
		{"deleted-keys", "deletes", "query site/changes.db 'UPDATE weir_positions SET version = 99'", run},
		{"backfill-plan", "resume", "replace site/plan/plan.json " + raise, task},
		{"backfill-task", "resume", "replace site/plan/tasks/0.json " + raise, task},
	} {
		// The sample's own script fills the topics and has the job files.
		text, err := os.ReadFile("testdata/stored/" + c.script + ".txtar")
		if err != nil {
			t.Fatal(err)
		}
		records, rest, _ := strings.Cut(string(text), "\nthaw\n")
		finish, files, _ := strings.Cut(rest, "\n-- ")
		var except, then string
		if c.name == "refused-rows" {
			// The job has opened its state by then, so Pebble has rearranged its
			// files. Finishing the job shows that they hold the same.
			except, then = "checkpoint/weir/state/db", "replace "+refused+` '"version":99' '"version":1'`+"\n"+finish
		}
		text = fmt.Appendf(nil, "%s\nthaw\n%s\nkeeps '%s' weir %s\nstderr '99.*upgrade Weir'\n! stderr 'reset|--force'\n%s\n-- %s",
			records, c.edit, except, c.command, then, files)
		if err := os.WriteFile(filepath.Join(dir, c.name+".txtar"), text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	p := sampleParams(t, "testdata/stored/v1")
	p.Dir, p.Cmds["replace"], p.Cmds["keeps"] = dir, replace, keeps
	testscript.Run(t, p)
}

// replace FILE OLD NEW changes the first match.
func replace(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Replace(ts.ReadFile(args[0]), args[1], args[2], 1)), 0o600))
}

// keeps EXCEPT COMMAND... wants the command to fail, and to add, change or remove
// no file under site, except in that folder.
func keeps(ts *testscript.TestScript, _ bool, args []string) {
	read := func() map[string][]byte {
		folder, files := os.DirFS(ts.MkAbs("site")), map[string][]byte{}
		ts.Check(fs.WalkDir(folder, ".", func(name string, d fs.DirEntry, err error) error {
			if err == nil && !d.IsDir() && path.Dir(name) != args[0] {
				files[name], err = fs.ReadFile(folder, name)
			}
			return err
		}))
		return files
	}
	before := read()
	if ts.Exec(args[1], args[2:]...) == nil {
		ts.Fatalf("the command succeeded")
	}
	after := read()
	for name, data := range after {
		if was, found := before[name]; found && bytes.Equal(was, data) {
			delete(before, name)
			delete(after, name)
		}
	}
	if maps.Copy(before, after); len(before) > 0 {
		ts.Fatalf("the command changed %v", slices.Sorted(maps.Keys(before)))
	}
}
