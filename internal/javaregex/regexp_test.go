package javaregex

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestMatchesAreJavas(t *testing.T) {
	for _, tc := range []struct {
		pattern, text string
		want          []string // each group of each match
	}{
		{`\.`, "a.b.", []string{".", "."}},
		{`\w+`, "né_1", []string{"n", "_1"}},
		{`[\W\d]+`, "aé٣1^`b", []string{"é٣1^`"}},
		{`\s`, "\u00a0\v", []string{"\v"}},
		{`.+`, "a\r\nb", []string{"a", "b"}},
		{`(?s:a.)b.`, "a\nb\na\nbc", []string{"a\nbc"}},
		{`(?m)^\w$`, "a\r\nb\rcd", []string{"a", "b"}},
		{`[]$.]+`, "a]$.", []string{"]$."}},
		{`(?<n>é)(x)?(.)`, "éy", []string{"éy", "é", "", "y"}},
		{`(?iu)É\Q.`, "é.", []string{"é."}},
	} {
		re, err := Compile(tc.pattern)
		if err != nil {
			t.Fatal(tc.pattern, err)
		}
		found, err := re.Find(new(Scratch), tc.text, -1)
		var got []string
		for bounds := range slices.Chunk(found, 2) {
			got = append(got, tc.text[bounds[0]:bounds[1]])
		}
		if err != nil || !slices.Equal(got, tc.want) {
			t.Errorf("%s finds %q, %v; want %q", tc.pattern, got, err, tc.want)
		}
	}
}

func TestWhatWouldMatchOtherwiseIsRefused(t *testing.T) {
	for _, pattern := range []string{`[a[b]]`, `[a-z&&b]`, `[\P{Alpha}]`, `(?U)\w`, `a)(b`, `\`} {
		if _, err := Compile(pattern); err == nil {
			t.Errorf("%s was accepted", pattern)
		}
	}
}

func TestARunawayMatchIsStopped(t *testing.T) {
	re, err := Compile(`^(a|aa)+\1$`)
	if err != nil {
		t.Fatal(err)
	}
	re.re.MatchTimeout = time.Millisecond
	if _, err := re.Find(new(Scratch), strings.Repeat("a", 200)+"!", 1); !errors.Is(err, ErrSlow) {
		t.Error(err)
	}
}
