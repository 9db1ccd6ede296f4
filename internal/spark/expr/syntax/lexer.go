package syntax

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

type tokenKind uint8

const (
	end tokenKind = iota
	word
	backquoted
	quoted
	numeral
	symbol
)

type token struct {
	kind     tokenKind
	text     string
	pos, end int
}

// is reports whether t is one of the given keywords or symbols.
func (t token) is(texts ...string) bool {
	for _, text := range texts {
		if (t.kind == word || t.kind == symbol) && strings.EqualFold(t.text, text) {
			return true
		}
	}
	return false
}

func (t token) String() string {
	if t.kind == end {
		return "the end"
	}
	return fmt.Sprintf("%.40q", t.text)
}

var (
	numeralForm = regexp.MustCompile(`^(?i)(\d+\.?\d*|\.\d+)(e[+-]?\d+)?(bd|[lsyfd])?`)
	longSymbols = []string{"<=>", ">>>", "<=", ">=", "<>", "!=", "==", "<<", ">>", "||", "&&", "::", "->", "${"}
)

// scan fills p.tokens, which always finish with an end token.
func (p *parser) scan() {
	for pos := p.skipBlanks(0); pos < len(p.text); pos = p.skipBlanks(pos) {
		t, size := p.token(pos)
		t.pos, t.end = pos, pos+size
		p.tokens, pos = append(p.tokens, t), pos+size
	}
	p.tokens = append(p.tokens, token{pos: len(p.text)})
}

func (p *parser) token(pos int) (t token, size int) {
	rest := p.text[pos:]
	r, size := utf8.DecodeRuneInString(rest)
	switch {
	case r == '`':
		return p.enclosed(backquoted, pos, false)
	case r == '\'' || r == '"':
		return p.enclosed(quoted, pos, true)
	case r|0x20 == 'r' && len(rest) > 1 && (rest[1] == '\'' || rest[1] == '"'):
		t, size = p.enclosed(quoted, pos+1, false)
		return t, size + 1
	case r == '.' || unicode.IsDigit(r):
		// A name may start with digits, as in 2fa or a.1st.
		if n := numeralForm.FindString(rest); n != "" && wordLength(rest[len(n):]) == 0 {
			return token{kind: numeral, text: n}, len(n)
		}
	}
	if n := wordLength(rest); n > 0 {
		return token{kind: word, text: rest[:n]}, n
	}
	for _, s := range longSymbols {
		if strings.HasPrefix(rest, s) {
			return token{kind: symbol, text: s}, len(s)
		}
	}
	return token{kind: symbol, text: rest[:size]}, size
}

func wordLength(s string) int {
	return len(s) - len(strings.TrimLeftFunc(s, func(r rune) bool {
		return r == '_' || unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
	}))
}

func (p *parser) skipBlanks(pos int) int {
	for {
		rest := strings.TrimLeftFunc(p.text[pos:], func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
		pos = len(p.text) - len(rest)
		closed := true
		switch {
		case strings.HasPrefix(rest, "--"):
			_, rest, _ = strings.Cut(rest, "\n")
			p.lineComment = true
		case strings.HasPrefix(rest, "/*") && p.queries > 0:
			rest, closed = afterComment(rest)
		case strings.HasPrefix(rest, "/*"):
			_, rest, closed = strings.Cut(rest[2:], "*/")
		default:
			return pos
		}
		if !closed {
			p.fail(pos, "this comment has no closing */")
		}
		pos = len(p.text) - len(rest)
	}
}

// afterComment passes over a comment in which others may nest. As in Spark, a hint opens none.
func afterComment(s string) (rest string, closed bool) {
	open := 1
	for i := 2; i+1 < len(s); i++ {
		switch {
		case s[i:i+2] == "/*" && !strings.HasPrefix(s[i+2:], "+"):
			open++
			i++
		case s[i:i+2] == "*/" && open == 1:
			return s[i+2:], true
		case s[i:i+2] == "*/":
			open--
			i++
		}
	}
	return "", false
}

// enclosed reads up to the closing quote. Two quotes stand for one.
func (p *parser) enclosed(kind tokenKind, pos int, escapes bool) (token, int) {
	s := p.text[pos:]
	var text []byte
	for i := 1; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\' && escapes && i+1 < len(s):
			var size int
			text, size = unescape(text, s[i+1:])
			i += size
		case c != s[0]:
			text = append(text, c)
		case i+1 < len(s) && s[i+1] == c:
			text = append(text, c)
			i++
		default:
			if !utf8.Valid(text) {
				p.fail(pos, "an escape in this text is not a whole character")
			}
			return token{kind: kind, text: string(text)}, i + 1
		}
	}
	p.fail(pos, "this %c is never closed", s[0])
	return token{}, 0
}

var letterEscapes = map[byte]string{'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '%': `\%`, '_': `\_`}

// unescape appends what a backslash and the start of s stand for.
func unescape(text []byte, s string) (_ []byte, size int) {
	code := func(s, prefix string, digits, base int) (rune, bool) {
		s, ok := strings.CutPrefix(s, prefix)
		n, err := strconv.ParseUint(s[:min(digits, len(s))], base, 31)
		return rune(n), ok && len(s) >= digits && err == nil
	}
	r, ok := code(s, "u", 4, 16)
	if size = 5; !ok {
		r, ok = code(s, "U", 8, 16)
		size = 9
	} else if low, paired := code(s[size:], `\u`, 4, 16); paired && utf16.DecodeRune(r, low) != utf8.RuneError {
		r, size = utf16.DecodeRune(r, low), 11
	}
	if !ok && s[0] <= '1' {
		r, ok = code(s, "", 3, 8)
		size = 3
	}
	switch {
	case ok && !utf8.ValidRune(r):
		return append(text, 0xFF), size
	case ok:
		return utf8.AppendRune(text, r), size
	case letterEscapes[s[0]] != "":
		return append(text, letterEscapes[s[0]]...), 1
	}
	return append(text, s[0]), 1
}
