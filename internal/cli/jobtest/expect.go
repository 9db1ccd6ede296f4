package jobtest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/big"
	"os"
	"slices"
	"strings"

	"github.com/weir/weir/internal/storage/textfile"
	"github.com/weir/weir/internal/units"
)

// maxShown is how many differences of one kind are listed for a sink.
const maxShown = 20

// Expected is a result as --json printed it, or as somebody wrote it.
type Expected struct {
	Sinks []struct {
		Description string            `json:"description"`
		Mode        string            `json:"outputMode"`
		Rows        []json.RawMessage `json:"rows"`
	} `json:"sinks"`
	BadRecords []BadRecord `json:"badRecords"`
}

// ReadExpected reads the file of --expect.
func ReadExpected(path string) (Expected, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Expected{}, err
	}
	return parseExpected(path, data)
}

func parseExpected(path string, data []byte) (e Expected, _ error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return e, fmt.Errorf("%s %w", path, err)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&e)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		path = fmt.Sprintf("%s:%d", path, 1+strings.Count(text[:min(int(syntax.Offset), len(text))], "\n"))
	}
	switch {
	case errors.Is(err, io.EOF):
		err = errors.New("the file is empty")
	case err != nil:
	case e.Sinks == nil:
		err = errors.New("the key sinks is missing")
	case strings.TrimSpace(text[decoder.InputOffset():]) != "":
		err = errors.New("more follows the result")
	default:
		return e, nil
	}
	return e, fmt.Errorf(`%s: %s; write it as weir test --json does: {"sinks": [{"rows": [...]}], "badRecords": [...]}`,
		path, strings.TrimPrefix(err.Error(), "json: "))
}

// Differences lists what the result lacks after a "-", and what it has beyond
// the expected after a "+". Sinks are paired by their order, rows in any order,
// and bad records by their source, line, row, stage and field, where those are given.
// A reason's wording may change with a release, and so does not count.
func (e Expected) Differences(r Result) (lines []string) {
	section := func(title string, missing, extra []string) {
		if len(missing)+len(extra) > 0 {
			lines = slices.Concat(lines, []string{title}, marked("-", missing), marked("+", extra))
		}
	}
	if len(e.Sinks) != len(r.Sinks) {
		lines = append(lines, fmt.Sprintf("the job has %s, and the file %d", units.Plural(int64(len(r.Sinks)), "sink", "sinks"), len(e.Sinks)))
	}
	for i, s := range r.Sinks[:min(len(r.Sinks), len(e.Sinks))] {
		if want := e.Sinks[i].Mode; want != "" && want != string(s.Mode) {
			lines = append(lines, fmt.Sprintf("sink %s does not get an aggregate in %s mode", s.Description, want))
		}
		got := make([]json.RawMessage, len(s.Rows))
		for j, row := range s.Rows {
			got[j] = row.json()
		}
		section("sink "+s.Description+":", rowsNotIn(got, e.Sinks[i].Rows), rowsNotIn(e.Sinks[i].Rows, got))
	}
	missing, extra := compareBadRecords(e.BadRecords, r.BadRecords)
	section("bad records:", missing, extra)
	return lines
}

func marked(mark string, items []string) (lines []string) {
	for _, text := range items[:min(len(items), maxShown)] {
		lines = append(lines, "  "+mark+" "+text)
	}
	if len(items) > maxShown {
		lines = append(lines, fmt.Sprintf("  %s and %d more", mark, len(items)-maxShown))
	}
	return lines
}

// rowsNotIn lists the rows that have no partner among the others.
func rowsNotIn(others, rows []json.RawMessage) (unpaired []string) {
	partners := map[string]int{}
	for _, row := range others {
		partners[canonical(row)]++
	}
	for _, row := range rows {
		if key := canonical(row); partners[key] > 0 {
			partners[key]--
			continue
		}
		var line bytes.Buffer
		_ = json.Compact(&line, row) // it has been parsed before
		unpaired = append(unpaired, line.String())
	}
	return unpaired
}

// canonical gives the same text for rows that differ only in their spacing, the
// order of their members or the spelling of their numbers.
func canonical(row json.RawMessage) string {
	decoder := json.NewDecoder(bytes.NewReader(row))
	decoder.UseNumber()
	var parsed any
	if err := decoder.Decode(&parsed); err != nil {
		return string(row)
	}
	var b strings.Builder
	writeCanonical(&b, parsed)
	return b.String()
}

func writeCanonical(b *strings.Builder, value any) {
	switch v := value.(type) {
	case map[string]any:
		b.WriteString("{")
		for _, name := range slices.Sorted(maps.Keys(v)) {
			fmt.Fprintf(b, "%q", name)
			writeCanonical(b, v[name])
		}
		b.WriteString("}")
	case []any:
		b.WriteString("[")
		for _, element := range v {
			writeCanonical(b, element)
		}
		b.WriteString("]")
	case json.Number:
		// This many bits tell any two decimals of 38 digits apart.
		const precision = 256
		if number, _, err := big.ParseFloat(string(v), 10, precision, big.ToNearestEven); err == nil {
			v = json.Number(number.Text('p', 0))
		}
		b.WriteString(string(v) + ",")
	default:
		fmt.Fprintf(b, "%#v,", v)
	}
}

func compareBadRecords(expected, got []BadRecord) (missing, extra []string) {
	byLine := map[int][]int{}
	for i, bad := range got {
		byLine[bad.Line] = append(byLine[bad.Line], i)
	}
	paired := make([]bool, len(got))
	for _, want := range expected {
		candidates := byLine[want.Line]
		at := slices.IndexFunc(candidates, func(i int) bool { return !paired[i] && want.describes(got[i]) })
		if at >= 0 {
			paired[candidates[at]] = true
			continue
		}
		missing = append(missing, want.String())
	}
	for i, bad := range got {
		if !paired[i] {
			extra = append(extra, bad.String())
		}
	}
	return missing, extra
}

func (b BadRecord) describes(got BadRecord) bool {
	fits := func(want, got string) bool { return want == "" || want == got }
	sameRow := b.Row == nil || canonical(b.Row) == canonical(got.Row)
	return sameRow && fits(b.Source, got.Source) && fits(b.Stage, got.Stage) && fits(b.Field, got.Field)
}
