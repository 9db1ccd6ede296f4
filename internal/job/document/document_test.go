package document

import (
	"fmt"
	"strings"
	"testing"
)

// show prints a tree with the line of each key.
func show(n *Node) string {
	var parts []string
	switch n.Kind {
	case Null:
		return "null"
	case Scalar:
		return fmt.Sprintf("%q", n.Text)
	case List:
		for _, item := range n.Items {
			parts = append(parts, show(item))
		}
		return "[" + strings.Join(parts, " ") + "]"
	}
	for _, p := range n.Pairs {
		parts = append(parts, fmt.Sprintf("%s@%d:%s", p.Key, p.Line, show(p.Value)))
	}
	return "{" + strings.Join(parts, " ") + "}"
}

func read(data string) (*Node, error) {
	text, err := Text("f", strings.NewReader(data))
	if err != nil {
		return nil, err
	}
	return Parse("f", text)
}

func TestValuesKeepTheirTextAndLines(t *testing.T) {
	for _, c := range []struct{ name, data, want string }{
		{"YAML's typed scalars", "a: [007, 1e3, no, 0x1F, 1.10, 2026-01-01, 12:30]", `{a@1:["007" "1e3" "no" "0x1F" "1.10" "2026-01-01" "12:30"]}`},
		{"nulls", "a:\nb: ~\nc: 'null'\nd: !!str null", `{a@1:null b@2:null c@3:"null" d@4:"null"}`},
		{"JSON's numbers and escapes", "{\n\t\"a\": 1.10,\n\t\"b\"\n:\n\"\\ud83d\\ude00\\/\", \"c\": 12345678901234567890123}", `{a@2:"1.10" b@3:"😀/" c@5:"12345678901234567890123"}`},
		{"repeated keys", "a: 1\na: 2", `{a@1:"1" a@2:"2"}`},
		{"merged keys come last", "a: &x {b: 1, c: 2}\nd:\n  <<: *x\n  b: 3", `{a@1:{b@1:"1" c@1:"2"} d@2:{b@4:"3" b@1:"1" c@1:"2"}}`},
		{"document markers", "---\na: 1\n---\n", `{a@2:"1"}`},
		{"a blank line with a tab", "a:\n  b: 1\n\t\n  c: 2\t\n", `{a@1:{b@2:"1" c@4:"2"}}`},
		{"CRLF in a block", "a: |\r\n  x\r\n  y\r\nb: 1\r\n", `{a@1:"x\ny\n" b@4:"1"}`},
		{"a UTF-8 BOM", "\xef\xbb\xbf{\"a\": 1}", `{a@1:"1"}`},
		{"UTF-16", "\xff\xfea\x00:\x00 \x00\xe9\x00", `{a@1:"é"}`},
		{"big-endian UTF-16", "\xfe\xff\x00a\x00:\x00 \x00\xe9", `{a@1:"é"}`},
		{"JSON with curly quotes", "- a: {“t”:{“0”:23}} \n", `[{a@1:"{“t”:{“0”:23}}"}]`},
		{"only comments", "# nothing\n", "null"},
	} {
		if n, err := read(c.data); err != nil {
			t.Errorf("%s: %v", c.name, err)
		} else if got := show(n); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestMistakesNameTheLineAndNeverQuoteIt(t *testing.T) {
	for _, c := range []struct{ data, want string }{
		{"a: 1\npassword: *hunter2", "f:2: a value that starts with * must name an anchor"},
		{"a: 1\npassword: !hunter2", "f:2: a value that starts with ! is a YAML tag"},
		{"a: 1\npassword: !!int hunter2", "f:2: a value that starts with ! is a YAML tag"},
		{"a: 1\npassword: @hunter2", "f:2: found character that cannot start any token"},
		{"a: 1\npassword: \"hunter2\nb: 2\nc: 3\n", "f:2: found unexpected end of stream"},
		{"a: 1\nb: [x, y\n", "f:2: did not find expected"},
		{"a:\n\tb: 1", "f:2: this line is indented with a tab"},
		{"a: 1\nb: {c: ${C}}", `f:2: inside {…} or […], a value with a parameter needs quotes`},
		{"```yaml\na: 1\n```", "f:1: this line is a Markdown fence"},
		{"a:\u00a01\nb: 2", "f:2: this line or the one above has a no-break space"},
		{"// note\n{\n\"a\": 1}", "f:3: // starts no comment here"},
		{"a: {{x}}", "f:1: a key cannot be a mapping"},
		{"a: 1\n---\nb: 2", "f:3: a second document starts here"},
		{"a:\n  <<: 5", "f:2: << merges a mapping"},
		{"a: 1\nb: caf\xe9", "f:2: this is not UTF-8 text"},
		{"a\x00:\x00", "f:1: this is not UTF-8 text"},
		{"{\"a\":\n\"\\ud83d\"}", "f:2: a \\u escape here is half of a surrogate pair"},
	} {
		_, err := read(c.data)
		if err == nil || !strings.HasPrefix(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v, want %s", c.data, err, c.want)
		}
	}
}

func TestLimits(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for name, c := range map[string]struct{ data, want string }{
		"size":            {"#" + strings.Repeat("x", MaxSize), "larger than the limit of 4 MiB"},
		"JSON depth":      {nested(MaxDepth + 1), "nested deeper than the limit of 32"},
		"YAML depth":      {"a: " + nested(MaxDepth), "nested deeper than the limit of 32"},
		"endless depth":   {strings.Repeat("[", 1<<20), "nested deeper than the limit of 32"},
		"alias to itself": {"a: &a [*a]", "nested deeper than the limit of 32"},
		"aliased values":  {bomb, "with its aliases replaced"},
		"aliased text":    {"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 20) + "]", "with its aliases replaced"},
		"JSON values":     {"[" + strings.Repeat("0,", MaxValues) + "0]", "limit of 500000 values"},
	} {
		if _, err := read(c.data); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
	if _, err := read(nested(MaxDepth)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
}

func TestProblemsAreSortedAndSaidOnce(t *testing.T) {
	late, early := Problem{Position{"f", 10}, "late"}, Problem{Position{"f", 9}, "early"}
	if got, want := (Problems{late, early, late}).Err().Error(), "f:9: early\nf:10: late"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
