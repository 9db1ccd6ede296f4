package params

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/weir/weir/internal/job/document"
)

func expander() *Expander {
	return &Expander{
		Set: Set{
			Line:  Values{"A": "line"},
			Flags: Values{"A": "flag", "B": "flag", "EMPTY": "", "AGAIN": "${A} $${A}"},
			File:  Values{"B": "file", "C": "file", "DIR": "keys"},
			Env: func(name string) (string, bool) {
				value, found := Values{"C": "env", "D": "env"}[name]
				return value, found
			},
		},
		ReadFile: func(path string) (string, error) {
			if path != "jobs/keys/secret" {
				return "", errors.New("no file " + path)
			}
			return " ${A}\n", nil
		},
	}
}

var inJob = document.Position{File: "jobs/job.yaml", Line: 1}

func TestExpansion(t *testing.T) {
	for text, want := range map[string]string{
		"${A} ${B} ${C} ${D}":     "line flag file env",
		"${NONE:-x}${A:-x}":       "xline",
		"${EMPTY}|${EMPTY:-x}":    "|x",
		"${NONE:-${NEITHER:-z}}":  "z",
		`${NONE:-{"t":{"0":1}}}!`: `{"t":{"0":1}}!`,
		"$${A} $ $A pa$$word {}":  "${A} $ $A pa$$word {}",
		"${AGAIN}":                "${A} $${A}",
		"${file:${DIR}/secret}":   " ${A}",
		"${file:-a parameter}":    "a parameter",
	} {
		if got, err := expander().Expand(inJob, text); err != nil || got.String() != want {
			t.Errorf("%s gives %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestASecretStaysMarkedInsideADefault(t *testing.T) {
	if got, err := expander().Expand(inJob, "${NONE:-${file:keys/secret}}"); err != nil || !got.HasSecret() {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestBadReferencesAreRefusedWithoutQuotingThem(t *testing.T) {
	for text, want := range map[string]string{
		"${a}":                        "parameter a has no value; pass --param a=VALUE",
		"x${hunter2":                  "never closed",
		"${hunter2!}":                 "a reference is ${NAME}",
		"${A:hunter2}":                "a reference is ${NAME}",
		"${file:other}":               "no file jobs/other",
		"${file:${file:keys/secret}}": "cannot come from another secret",
		strings.Repeat("${N:-", 9) + strings.Repeat("}", 9): "deeper than the limit of 8",
	} {
		_, err := expander().Expand(inJob, text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v, want %s", text, err, want)
		}
	}
}

func TestExpansionIsLimitedInSize(t *testing.T) {
	e := Expander{Set: Set{Flags: Values{"A": strings.Repeat("x", 1<<20)}}}
	if _, err := e.Expand(inJob, strings.Repeat("${A}", 17)); err == nil || !strings.Contains(err.Error(), "limit of 16 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestParameterFilesInEachForm(t *testing.T) {
	want := Values{"TOPIC": "007", "PASSWORD": "no=a #b"}
	for _, text := range []string{
		"# comment\nTOPIC: 007\nPASSWORD: 'no=a #b'\n",
		`{"TOPIC": "007", "PASSWORD": "no=a #b"}`,
		"# comment\n\nTOPIC=007  \nexport PASSWORD = \"no=a #b\"\n",
		"TOPIC=007\nPASSWORD='no=a #b'",
	} {
		if got, err := ParseFile("p", text); err != nil || !maps.Equal(got, want) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"A=1\nA=2":      "p:2: parameter A is given twice",
		"A=1\nhunter2":  "p:2: this line is not NAME=VALUE",
		"A=hunter2 # b": "p:1: this # may start a comment",
		"A='a' # b":     "p:1: this # may start a comment",
		"A=a#b\nA=c":    "p:2: parameter A is given twice",
		"A: [1]":        "p:1: parameter A needs a single value",
		"A: #x":         "p:1: parameter A needs a single value",
		"hunter2":       "p:1: parameters are lines of",
	} {
		if _, err := ParseFile("p", text); err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}

func TestLinesKeepEveryDigit(t *testing.T) {
	const first = `{"id": 12345678901234567890, "s": "a\"b", "none": null, "offsets": {"t": [1.10]}}`
	var got []Line
	for line, err := range Lines("each", strings.NewReader("\ufeff"+first+" \r\n\r\n{}")) {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, line)
	}
	want := Values{"id": "12345678901234567890", "s": `a"b`, "offsets": `{"t": [1.10]}`}
	if len(got) != 2 || got[0].Text != first || !maps.Equal(got[0].Fields, want) || got[1].Line != 3 || got[1].Fields == nil {
		t.Errorf("got %+v", got)
	}
}

func TestABadLineEndsTheLines(t *testing.T) {
	for line, want := range map[string]string{
		"[1]": "one JSON object", "null": "one JSON object", "{} {}": "one JSON object",
		`{"a":1,"a":2}`: "a field twice", "{\"a\":\"\xff\"}": "not UTF-8", `{"a":"\ud83d"}`: "surrogate",
		strings.Repeat(" ", MaxLineSize+1): "longer than the limit of 1 MiB",
	} {
		var errs []error
		for _, err := range Lines("each", strings.NewReader("{}\n"+line+"\n{}\n")) {
			errs = append(errs, err)
		}
		if len(errs) != 2 || errs[1] == nil || !strings.HasPrefix(errs[1].Error(), "each:2: ") || !strings.Contains(errs[1].Error(), want) {
			t.Errorf("%.20q gives %v, want %s", line, errs, want)
		}
	}
}

func FuzzEscapedTextExpandsToItself(f *testing.F) {
	f.Add("$${A} ${B:-${C}} $$${")
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := expander().Expand(inJob, strings.ReplaceAll(text, "${", "$${")); err != nil || got.String() != text {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	})
}
