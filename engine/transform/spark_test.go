package transform_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/engine/transform"
	"github.com/weir/weir/engine/transform/internal/flowtest"
	"github.com/weir/weir/internal/rows/table"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/lookup"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
	csvformat "github.com/weir/weir/source/decode/csv"
	jsonformat "github.com/weir/weir/source/decode/json"
)

const sparkFolder = "testdata/spark"

// How far a number may be from Spark's, as a share of it. All others must be equal.
const (
	// Spark rounds after each term of a DOUBLE's sum or variance, and Weir once.
	floatTolerance = 1e-12
	// These are for a column named estimate. Each sketch of a count deviates by 1%.
	countTolerance, percentileTolerance = 0.03, 0.0005
)

// A sparkAnswer is a line of answers.jsonl, which answers.py describes.
type sparkAnswer struct {
	Query, Zone, Watermark, Mistake string
	Columns                         [][2]string
	Modes                           map[sink.OutputMode]struct {
		Refused, Fails string
		Batches        [][]sparkRow
	}
}

// A sparkRow has each value as text, or nil.
type sparkRow []any

// A difference is a query that, in some modes, Spark's streams refuse or answer
// otherwise. Weir's rows must then add up to those of another of Spark's answers.
type difference struct {
	part, modes string
	like        sink.OutputMode
	// keys counts the first columns, which tell the rows apart.
	keys int
}

var differences = []difference{
	// Spark's streams have no DISTINCT in a call, and no session without a key.
	{"count(DISTINCT user_id), count", "update complete", "batch", 1},
	{"sum(DISTINCT qty)", "update complete", "batch", 1},
	{"window.start, count(DISTINCT", "append update complete", "batch", 1},
	{"BY session_window(ts, '45 seconds')", "append complete", "batch", 1},
	// Weir writes a distinct row at once, and only once.
	{"SELECT kind FROM orders GROUP BY kind", "append", sink.Complete, 1},
	{"SELECT DISTINCT country, kind", "append update", sink.Complete, 2},
	{"SELECT DISTINCT qty > 3", "append update", sink.Complete, 2},
	{"SELECT DISTINCT country, ts", "append", sink.Complete, 2},
	// Spark writes the one group again in a batch that has no row for it.
	{"WHERE id < 0", "update", sink.Complete, 0},
	// Spark's summary loses the least value if the next one is NaN.
	{"percentile_approx(odd, 0.5)", "update", sink.Complete, 1},
	// Spark drops a session's late rows even in complete mode.
	{"SELECT session_window, user_id", "complete", sink.Complete, 0},
	{"SELECT country, session_window", "complete", sink.Complete, 0},
	// A step before an aggregate always appends. Spark refuses these, or in the first counts rows twice.
	{"WITH minutes AS", "update complete", sink.Append, 2},
	{"window_time(window) AS t", "update complete", sink.Append, 1},
	{"count(*) AS users", "update complete", sink.Append, 1},
	{"count(*) AS sessions", "update complete", sink.Append, 1},
	{"FROM (SELECT DISTINCT kind, ts", "update complete", sink.Append, 1},
	{"SELECT window.start, page", "complete", sink.Append, 2},
	// Rows that come from no aggregate are the same in update mode.
	{"orders o LEFT JOIN clicks", "update", sink.Append, 2},
	{"clicks c LEFT JOIN orders", "update", sink.Append, 3},
}

func sparkFile(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(sparkFolder, name))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func sparkAnswers(t testing.TB) (answers []sparkAnswer) {
	t.Helper()
	for line := range bytes.Lines(sparkFile(t, "answers.jsonl")) {
		var a sparkAnswer
		if err := json.Unmarshal(line, &a); err != nil {
			t.Fatal(err)
		}
		answers = append(answers, a)
	}
	return answers
}

func TestSparkHasAnsweredEveryQuery(t *testing.T) {
	var asked, answered []string
	for line := range strings.Lines(string(sparkFile(t, "queries.sql"))) {
		if query, found := strings.CutSuffix(line, ";\n"); found {
			asked = append(asked, query)
		}
	}
	for _, a := range sparkAnswers(t) {
		answered = append(answered, a.Query)
	}
	if !slices.Equal(asked, answered) {
		t.Error("answers.jsonl is out of date; docs/testing.md says how to make it again")
	}
}

func TestQueriesGiveWhatSparkGives(t *testing.T) {
	data, tally := loadSparkData(t), map[string]int{}
	for i, a := range sparkAnswers(t) {
		for _, mode := range []sink.OutputMode{sink.Append, sink.Update, sink.Complete} {
			t.Run(fmt.Sprint(i+1, " ", mode), func(t *testing.T) {
				defer func() {
					if t.Failed() {
						t.Log(a.Query)
					}
				}()
				tally[a.check(t, data, mode)]++
			})
		}
	}
	t.Logf("pairs of a query and a mode: %v", tally)
}

// check runs the query in a mode, and says how it compares.
func (a sparkAnswer) check(t *testing.T, data sparkData, mode sink.OutputMode) string {
	want := a.Modes[mode]
	listed := slices.IndexFunc(differences, func(d difference) bool {
		return strings.Contains(a.Query, d.part) && strings.Contains(d.modes, string(mode))
	})
	overflows := strings.Contains(want.Fails, "OVERFLOW") || strings.Contains(want.Fails, "OUT_OF_RANGE")
	plan, err := a.compile(t, data, mode)
	if err != nil && strings.Contains(err.Error(), "two columns of the result are called") {
		a = a.withDistinctNames(t)
		plan, err = a.compile(t, data, mode)
	}
	if want.Batches == nil && !overflows && listed < 0 {
		// The engine refuses complete mode for rows that are not aggregated.
		if err == nil && (mode != sink.Complete || plan.Output(0).Aggregated) {
			t.Fatalf("Weir should refuse it. Spark says: %s", a.Mistake+want.Refused+want.Fails)
		}
		return "refused by both"
	}
	if err != nil {
		t.Fatal(err)
	}
	a.checkColumns(t, plan.Schema(0))
	got, faults := a.run(t, data, plan)
	if overflows != (len(faults) > 0) || overflows && !strings.Contains(faults[0], "overflows") {
		t.Fatalf("Weir's faults are %q, and Spark's %q", faults, want.Fails)
	}
	switch {
	case overflows:
		return "overflow in both"
	case listed < 0:
		wantNoDifference(t, a.compareBatches(got, mode))
		return "equal"
	case want.Batches != nil && a.compareBatches(got, mode) == "":
		t.Error("it is listed as a difference, but is none")
	}
	wantNoDifference(t, a.compareEnds(got, mode, differences[listed]))
	if want.Batches == nil {
		return "run by Weir alone"
	}
	return "different as listed"
}

func wantNoDifference(t *testing.T, text string) {
	t.Helper()
	if text != "" {
		t.Error(text)
	}
}

// withDistinctNames renames the columns whose names repeat, which no sink could store.
func (a sparkAnswer) withDistinctNames(t *testing.T) sparkAnswer {
	var names []string
	a.Columns = slices.Clone(a.Columns)
	for i := range a.Columns {
		if slices.Contains(names, a.Columns[i][0]) {
			a.Columns[i][0] = fmt.Sprint("again", i)
		}
		names = append(names, a.Columns[i][0])
	}
	if !strings.Contains(strings.Join(names, ""), "again") {
		t.Fatal("Weir finds a name twice, and Spark does not")
	}
	a.Query = fmt.Sprintf("WITH q (`%s`) AS (%s) SELECT * FROM q", strings.Join(names, "`, `"), a.Query)
	return a
}

func (a sparkAnswer) compareBatches(got [][]sparkRow, mode sink.OutputMode) (text string) {
	want := a.Modes[mode].Batches
	switch {
	case mode == sink.Complete:
		return a.compareRows("at the end", got[len(got)-1], want[0])
	case mode == sink.Append && a.Watermark != "":
		// Spark acts on a watermark one batch after Weir does.
		return a.compareRows("in all batches", slices.Concat(got...), slices.Concat(want...))
	}
	// Spark may end with a batch that reads nothing.
	got = append(slices.Clone(got), nil)
	for i := range want {
		text += a.compareRows(fmt.Sprint("in batch ", i), got[i], want[i])
	}
	return text
}

// compareEnds compares what a table would hold in the end. It leaves out the
// windows of the late row and those that stay open, which only some modes write.
func (a sparkAnswer) compareEnds(got [][]sparkRow, mode sink.OutputMode, d difference) string {
	rows := slices.Concat(got...)
	switch mode {
	case sink.Complete:
		rows = got[len(got)-1]
	case sink.Update:
		newest := map[string]sparkRow{}
		for _, row := range rows {
			newest[fmt.Sprint(row[:d.keys])] = row
		}
		rows = slices.Collect(maps.Values(newest))
	}
	lateOrOpen := func(row sparkRow) bool {
		return a.Watermark != "" && (strings.Contains(fmt.Sprint(row), " 08:00:00") || strings.Contains(fmt.Sprint(row), "2024-03-12"))
	}
	want := slices.Concat(a.Modes[d.like].Batches...)
	return a.compareRows("at the end", slices.DeleteFunc(rows, lateOrOpen), slices.DeleteFunc(want, lateOrOpen))
}

func (a sparkAnswer) checkColumns(t *testing.T, schema *arrow.Schema) {
	plain := strings.NewReplacer(" NOT NULL", "", " ", "", "`", "").Replace
	var got [][2]string
	for _, f := range schema.Fields() {
		got = append(got, [2]string{f.Name, strings.ToLower(plain(ddl.FormatType(f.Type)))})
	}
	if !slices.Equal(got, a.Columns) {
		t.Fatalf("the columns are\n%q, and Spark's\n%q", got, a.Columns)
	}
}

// compareRows describes any difference. Their order counts only after ORDER BY.
func (a sparkAnswer) compareRows(when string, got, want []sparkRow) string {
	var extra []sparkRow
	missing := slices.Clone(want)
	for _, row := range got {
		at := slices.IndexFunc(missing, func(other sparkRow) bool { return a.sameRow(row, other) })
		if at < 0 || at > 0 && strings.Contains(a.Query, "ORDER BY") {
			extra = append(extra, row)
		} else {
			missing = slices.Delete(missing, at, at+1)
		}
	}
	if len(extra)+len(missing) == 0 {
		return ""
	}
	return fmt.Sprintf("%s, only Weir has\n%v\nand only Spark\n%v\n", when, extra, missing)
}

var (
	floatText = regexp.MustCompile(`[+-]?(Inf(inity)?|\d+(\.\d+)?(E[+-]?\d+)?)`)
	// A cast and the console spell a nested null differently.
	nestedNull = strings.NewReplacer("NULL", "null")
)

func (a sparkAnswer) sameRow(got, want sparkRow) bool {
	for i, column := range a.Columns {
		x, y := nestedNull.Replace(fmt.Sprint(got[i])), fmt.Sprint(want[i])
		var tolerance float64
		switch {
		case x == y:
			continue
		case column[0] == "estimate" && strings.Contains(a.Query, "percentile"):
			tolerance = percentileTolerance
		case column[0] == "estimate":
			tolerance = countTolerance
		case strings.Contains(column[1], "double"), strings.HasPrefix(column[0], "percentile_approx(price"):
			// Spark spells a DECIMAL's percentile as the DOUBLE that it was.
			tolerance = floatTolerance
		}
		near := func(x, y string) bool {
			u, _ := strconv.ParseFloat(x, 64) // the pattern has matched both
			v, _ := strconv.ParseFloat(y, 64)
			return math.Float64bits(u) == math.Float64bits(v) || math.Abs(u-v) < tolerance*math.Abs(v)
		}
		if tolerance == 0 || floatText.ReplaceAllString(x, "#") != floatText.ReplaceAllString(y, "#") ||
			!slices.EqualFunc(floatText.FindAllString(x, -1), floatText.FindAllString(y, -1), near) {
			return false
		}
	}
	return true
}

// sparkData is what the queries read.
type sparkData struct {
	inputs []flow.Input
	// batches have the rows of each input.
	batches [3][]flow.Rows
	tables  map[string]transform.Table
}

func loadSparkData(t *testing.T) sparkData {
	var schemas map[string]string
	if err := json.Unmarshal(sparkFile(t, "schemas.json"), &schemas); err != nil {
		t.Fatal(err)
	}
	decode := func(name, file string, offset int) flow.Rows {
		lines := bytes.Split(bytes.TrimSpace(sparkFile(t, file)), []byte("\n"))
		format, err := jsonformat.New(jsonformat.Config{Schema: schemas[name]})
		if filepath.Ext(file) == ".csv" {
			lines = lines[1:]
			format, err = csvformat.New(csvformat.Config{Schema: schemas[name]})
		}
		if err != nil {
			t.Fatal(err)
		}
		rows := flow.Rows{Key: flowtest.Key(name)}
		for i, line := range lines {
			rows.Index = append(rows.Index, int32(i))
			rows.Records = append(rows.Records, source.Record{Offset: int64(offset + i), Value: line})
		}
		record, rejects, err := format.NewDecoder().Decode(t.Context(), &source.Chunk{Records: rows.Records})
		if err != nil || len(rejects) > 0 {
			t.Fatalf("%s: %v %v", file, err, rejects)
		}
		rows.Record = record
		return rows
	}
	data := sparkData{tables: map[string]transform.Table{
		"users": {Table: lookup.Rows("users", decode("users", "users.csv", 0).Record)},
		"rates": {Table: lookup.Rows("rates", decode("rates", "rates.json", 0).Record)},
	}}
	for i, name := range []string{"orders", "clicks"} {
		offset := 0
		for b := range data.batches {
			rows := decode(name, fmt.Sprintf("%s/%d.jsonl", name, b+1), offset)
			data.batches[b], offset = append(data.batches[b], rows), offset+len(rows.Records)
		}
		data.inputs = append(data.inputs, flow.Input{ID: name, Schema: data.batches[0][i].Record.Schema()})
	}
	return data
}

// reads lists the places of the inputs that the query names.
func (a sparkAnswer) reads(data sparkData) (places []int) {
	for i, in := range data.inputs {
		if strings.Contains(a.Query, " "+in.ID) {
			places = append(places, i)
		}
	}
	return places
}

func (a sparkAnswer) zone(t *testing.T) *time.Location {
	zone, err := time.LoadLocation(a.Zone)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func (a sparkAnswer) compile(t *testing.T, data sparkData, mode sink.OutputMode) (flow.Plan, error) {
	c := transform.Config{Tables: data.tables, TimeZone: a.zone(t), Routes: []transform.Route{{OutputMode: mode}}}
	if a.Watermark != "" {
		delay, err := time.ParseDuration(strings.Replace(a.Watermark, " minutes", "m", 1))
		if err != nil {
			t.Fatal(err)
		}
		c.Steps = append(c.Steps, transform.Step{Watermark: &transform.Watermark{Column: "ts", Delay: delay}})
	}
	c.Steps = append(c.Steps, transform.Step{Query: a.Query})
	var inputs []flow.Input
	for _, i := range a.reads(data) {
		inputs = append(inputs, data.inputs[i])
	}
	return compile(c, inputs, flow.History{})
}

// run gives the rows of each batch, and why any others failed.
func (a sparkAnswer) run(t *testing.T, data sparkData, plan flow.Plan) (batches [][]sparkRow, faults []string) {
	f := &fixture{T: t, store: flowtest.NewStore(t.TempDir())}
	f.must(flowtest.LoadTables(t.Context(), plan, batchTime, 1<<20))
	defer plan.Lookups().Close()
	for id, rows := range data.batches {
		w := &sparkWorker{style: table.Style{Zone: a.zone(t)}}
		b := flow.Batch{ID: int64(id), Time: batchTime, Store: f.store, Metadata: f.metadata, Workers: []flow.Worker{w}, Memory: 8 << 20}
		b.Surveyed = true
		for _, i := range a.reads(data) {
			b.Partitions = append(b.Partitions, rows[i].Key)
		}
		attempt, err := plan.Begin(b)
		f.must(err)
		for input, i := range a.reads(data) {
			f.must(attempt.Push(0, input, rows[i]))
		}
		result, err := attempt.Finish(t.Context())
		f.must(err)
		f.must(attempt.Commit(t.Context(), []byte("stamp")))
		attempt.Close()
		f.metadata, batches = result.Metadata, append(batches, w.rows)
		for _, r := range w.Rejected {
			if !r.Late {
				faults = append(faults, r.Reason)
			}
		}
	}
	return batches, faults
}

// A sparkWorker keeps rows as Spark spells them.
type sparkWorker struct {
	flowtest.Worker
	style table.Style
	rows  []sparkRow
}

func (w *sparkWorker) Write(_ int, rows flow.Rows) error {
	for i := range rows.Index {
		row := make(sparkRow, rows.Record.NumCols())
		for c, values := range rows.Record.Columns() {
			if values.IsValid(i) {
				row[c] = w.style.Cell(values, i)
			}
		}
		w.rows = append(w.rows, row)
	}
	return nil
}
