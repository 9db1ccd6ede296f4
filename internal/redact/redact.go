// Package redact takes secrets out of text that others wrote, such as the error
// of a database that repeats the value which it refused.
package redact

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	mask = "***"
	// A secret below shortBytes is hidden only as a whole word, since it would
	// otherwise be found in many that have nothing to do with it.
	shortBytes = 8
	// Any pieceBytes of a secret are hidden, since messages cut long values.
	pieceBytes = 16
)

// Secrets are the values to hide. The zero value hides nothing.
type Secrets []string

// Text replaces each secret by asterisks, also where it is escaped or cut short.
func (s Secrets) Text(text string) string {
	if len(s) == 0 {
		return text
	}
	hidden := make([]bool, len(text))
	for _, secret := range s {
		quoted := strconv.Quote(secret)
		for _, form := range slices.Compact([]string{secret, quoted[1 : len(quoted)-1]}) {
			mark(hidden, text, form)
		}
	}
	var b strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			b.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			b.WriteString(mask)
		}
	}
	return strings.ToValidUTF8(b.String(), "\uFFFD")
}

func mark(hidden []bool, text, secret string) {
	size := min(len(secret), pieceBytes)
	for from := 0; size > 0 && from+size <= len(text); from++ {
		to := from + size
		if !strings.Contains(secret, text[from:to]) || size < shortBytes && !standsAlone(text, from, to) {
			continue
		}
		for i := from; i < to; i++ {
			hidden[i] = true
		}
	}
}

func standsAlone(text string, from, to int) bool {
	inWord := func(r rune, _ int) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	return !inWord(utf8.DecodeLastRuneInString(text[:from])) && !inWord(utf8.DecodeRuneInString(text[to:]))
}

// Error returns an error that wraps err, and whose text has no secret.
func (s Secrets) Error(err error) error {
	if err == nil || len(s) == 0 {
		return err
	}
	if text := s.Text(err.Error()); text != err.Error() {
		return &redacted{text, err}
	}
	return err
}

type redacted struct {
	text  string
	cause error
}

func (e *redacted) Error() string { return e.text }
func (e *redacted) Unwrap() error { return e.cause }
