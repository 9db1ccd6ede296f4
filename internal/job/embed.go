package job

import (
	"net/url"
	"strings"

	"github.com/weir/weir/internal/job/params"
)

// An escaper keeps a parameter one value inside a text that has a syntax of its
// own. It is given the literal text on either side.
type escaper func(before, value, after string) string

// embed joins the parts, with each parameter escaped.
func embed(parts params.Parts, escape escaper) string {
	var literal, b strings.Builder
	for _, p := range parts {
		if p.Reference == "" {
			literal.WriteString(p.Text)
		}
	}
	text, at := literal.String(), 0
	for _, p := range parts {
		if p.Reference == "" {
			b.WriteString(p.Text)
			at += len(p.Text)
		} else {
			// What decides the escaping is never far away.
			const near = 4096
			b.WriteString(escape(text[max(at-near, 0):at], p.Text, text[at:min(at+near, len(text))]))
		}
	}
	return b.String()
}

// inURL escapes a parameter in USER:PASSWORD@ or after OPTION=.
func inURL(before, value, after string) string {
	_, before, afterScheme := strings.Cut(before, "://")
	next := strings.IndexAny(after, "/?@")
	switch {
	case strings.Contains(before, "?") && strings.HasSuffix(before, "="):
		return url.QueryEscape(value)
	case afterScheme && !strings.ContainsAny(before, "/?") && next >= 0 && after[next] == '@':
		return url.User(value).String()
	}
	return value
}

var jaasEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `'`, `\'`, "\n", `\n`)

// inJAAS escapes a parameter that stands between quotes.
func inJAAS(before, value, _ string) string {
	var quote byte
	for i := 0; i < len(before); i++ {
		switch c := before[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case c == quote:
			quote = 0
		}
	}
	if quote == 0 {
		return value
	}
	return jaasEscapes.Replace(value)
}
