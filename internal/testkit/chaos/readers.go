//go:build linux

package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/weir/weir/internal/testkit/testserver"
)

//go:embed read.py
var readScript string

// A reading is one reader's view of an output. Its exported fields are for read.py.
type reading struct {
	Reader  string            `json:"reader"`
	Folder  string            `json:"folder"`
	Columns string            `json:"columns"`
	File    string            `json:"file"`
	Remote  map[string]string `json:"remote"`

	job    *job
	output output
	// index is the output's among its job's.
	index  int
	target string
}

func (j *job) readings() (all []reading) {
	for i, o := range j.outputs {
		g := reading{job: j, output: o, index: i, target: j.target(i), Folder: filepath.Join(string(j.disk), j.target(i)), Columns: rowColumns}
		switch {
		case o.view != nil:
			g.Columns = o.view.keys + "," + o.view.values
		case o.letters:
			g.Columns = letterColumns
		case j.join:
			g.Columns = pairColumns
		case o.form == scattered:
			g.Columns = copyColumns
		}
		if o.place == store {
			endpoint, key, secret := j.round.s3()
			g.Remote = map[string]string{"path": bucket + "/" + g.target, "endpoint_override": endpoint, "access_key": key, "secret_key": secret}
		}
		readers := map[form][]string{
			parquet: {"listing"}, partitioned: {"listing"}, sparkLog: {"listing", "spark"}, delta: {"delta"}, console: {"console"},
			appended: {"client"}, checked: {"client"}, upsert: {"client"}, scattered: {"listing"},
		}
		if o.view == latestRows && j.round.spark != nil {
			readers[delta] = append(readers[delta], "Spark")
		}
		for _, g.Reader = range readers[o.form] {
			g.File = filepath.Join(j.round.dir(), g.target+"."+g.Reader+".tsv")
			all = append(all, g)
		}
	}
	return all
}

// audit reads every output, and holds it against the producer's records.
func (r *round) audit(ctx context.Context, written []record) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var all []reading
	for _, j := range r.jobs {
		all = append(all, j.readings()...)
	}
	if err := readAll(ctx, all); err != nil {
		return err
	}
	var problems []error
	for _, j := range r.jobs {
		problems = append(problems, j.audit(written))
	}
	r.tally.records += len(written)
	return errors.Join(problems...)
}

// audit holds the files of the job's readings against the producer's records.
func (j *job) audit(written []record) error {
	e := evidence{
		written: j.readable(written), outputs: make([]string, len(j.outputs)), prices: j.prices,
		earlierKeys: earlierKeys(), merge: j.merge,
	}
	readings := j.readings()
	lines := make([]string, len(readings))
	for i, g := range readings {
		text, err := os.ReadFile(g.File)
		if err != nil {
			return err
		}
		lines[i] = string(text)
		e.outputs[g.index] = lines[i]
	}
	var problems []error
	for i, g := range readings {
		compared, err := g.check(e, lines[i])
		if err != nil {
			problems = append(problems, fmt.Errorf("job %s, %s (%s): %w", j.name, g.output, filepath.Base(g.File), err))
		}
		j.round.tally.rows += compared
	}
	return errors.Join(problems...)
}

// check returns how many rows the output must hold, and what is wrong with its lines.
func (g reading) check(e evidence, lines string) (compared int, err error) {
	if g.output.view != nil {
		return g.output.view.check(e, lines)
	}
	want := expected(g.job.spec, g.output, e.written)
	for _, rows := range want {
		compared += len(rows)
	}
	return compared, check(want, lines, g.output.form == console)
}

// readAll writes each reading's file. Each Python starts once.
func readAll(ctx context.Context, all []reading) error {
	var forDuckDB, forDeltaRS []string
	for _, g := range all {
		task, err := json.Marshal(g)
		switch {
		case err != nil:
		case g.Reader == "client":
			err = g.query(ctx)
		case g.Reader == "Spark":
			err = g.askSpark(ctx)
		case g.Reader == "console":
			err = os.WriteFile(g.File, []byte(consoleRows(g.job.printed.String())), 0o600)
		case g.Reader == "delta":
			forDeltaRS = append(forDeltaRS, string(task))
		default:
			forDuckDB = append(forDuckDB, string(task))
		}
		if err != nil {
			return fmt.Errorf("read %s: %w", g.target, err)
		}
	}
	var duckErr, deltaErr error
	var both sync.WaitGroup
	both.Go(func() { _, duckErr = capture(testserver.PythonCommand(ctx, readScript, forDuckDB...)) })
	both.Go(func() { _, deltaErr = capture(testserver.DeltaRSCommand(ctx, readScript, forDeltaRS...)) })
	both.Wait()
	return errors.Join(duckErr, deltaErr)
}

func (g reading) askSpark(ctx context.Context) error {
	lines, err := g.job.round.spark.sql(ctx, "SELECT "+g.Columns+" FROM "+g.job.sparkName(g.index))
	if err != nil {
		return err
	}
	return os.WriteFile(g.File, []byte(lines), 0o600)
}

const readSQLite = `import sqlite3, sys
for row in sqlite3.connect(sys.argv[1]).execute(sys.argv[2]):
    print(*(v.decode() if isinstance(v, bytes) else v for v in row), sep="\t")`

// query reads a table with its database's own client.
func (g reading) query(ctx context.Context) error {
	columns := `"` + strings.ReplaceAll(g.Columns, ",", `","`) + `"`
	from := " FROM " + g.target
	var cmd *exec.Cmd
	var err error
	switch h := g.job.round.hosts[g.output.place]; g.output.place {
	case postgres:
		var psql string
		psql, err = testserver.PostgresProgram("psql")
		columns = strings.Replace(columns, `"value"`, `convert_from("value", 'UTF8')`, 1)
		cmd = exec.CommandContext(ctx, psql, "-XAt", "-F", "\t", "-c", "SELECT "+columns+from, h.url+"?client_encoding=UTF8")
	case mariadb:
		u, _ := url.Parse(h.url) // testserver wrote it
		address, port, _ := net.SplitHostPort(u.Host)
		cmd = exec.CommandContext(ctx, "mariadb", "--no-defaults", "-BNr", "--default-character-set=utf8mb4", "-h", address, "-P", port,
			"-u", u.User.Username(), "-e", "SELECT "+strings.ReplaceAll(columns, `"`, "`")+from, u.Path[1:])
	default:
		cmd, err = testserver.PythonCommand(ctx, readSQLite, filepath.Join(string(g.job.disk), sqliteFile), "SELECT "+columns+from)
	}
	lines, err := capture(cmd, err)
	if err != nil {
		return err
	}
	return os.WriteFile(g.File, lines, 0o600)
}

// consoleRows turns the rows of printed tables into a reader's lines. A kill may
// have cut a row short.
func consoleRows(printed string) string {
	var lines strings.Builder
	for line := range strings.Lines(printed) {
		cells := strings.Split(strings.ReplaceAll(line, " ", ""), "|")
		if len(cells) == 9 && cells[1] != "id" {
			fmt.Fprintln(&lines, strings.Join(append(cells[6:8:8], cells[1:6]...), "\t"))
		}
	}
	return lines.String()
}

// capture runs a command, unless there was an error in making it.
func capture(cmd *exec.Cmd, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%s", filepath.Base(cmd.Path), err, out[:min(len(out), 4<<10)], &stderr)
	}
	return out, nil
}
