package javaregex

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// MaxLength is the most bytes in a pattern.
const MaxLength = 64 << 10

// Timeout bounds the search for one match.
const Timeout = time.Second

// ErrSlow reads on from the text that was searched.
var ErrSlow = errors.New("takes too long to match; remove any repetition inside a repetition")

// A Regexp is a compiled pattern. Goroutines may share it.
type Regexp struct {
	re *regexp2.Regexp
	// literal, if not empty, is all that the pattern matches.
	literal string
	groups  int
}

var (
	plain   = regexp.MustCompile(`^(?:[^\\.^$|?*+()\[\]{}]|\\[[:punct:] ])+$`)
	escaped = regexp.MustCompile(`\\(.)`)
)

// Compile checks a pattern. An error reads on from the pattern.
func Compile(pattern string) (*Regexp, error) {
	if len(pattern) > MaxLength {
		return nil, fmt.Errorf("is longer than the %d bytes that a regular expression may have", MaxLength)
	}
	r := &Regexp{}
	translated, err := Translate(pattern)
	if err == nil {
		r.re, err = regexp2.Compile(translated, regexp2.OptionMaintainCaptureOrder())
	}
	if err != nil {
		reason, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "error parsing regexp: "), " in `")
		return nil, errors.New("is not a regular expression: " + reason)
	}
	r.re.MatchTimeout, r.groups = Timeout, len(r.re.GetGroupNumbers())
	if plain.MatchString(pattern) {
		r.literal = escaped.ReplaceAllString(pattern, "$1")
	}
	return r, nil
}

// Groups counts the groups, with the whole match as group 0.
func (r *Regexp) Groups() int { return r.groups }

// Group gives the number of a named group, or -1.
func (r *Regexp) Group(name string) int { return r.re.GroupNumberFromName(name) }

// A Scratch is the memory that searches reuse.
type Scratch struct {
	runes         []rune
	starts, found []int
}

// Find gives the first matches in s, up to limit unless that is negative. Each
// is a start and an end in bytes for every group; a group that took no part is
// empty. The result is valid until the scratch space is used again.
func (r *Regexp) Find(scratch *Scratch, s string, limit int) ([]int, error) {
	scratch.found = scratch.found[:0]
	if r.literal != "" {
		for end := 0; limit != 0; limit-- {
			at := strings.Index(s[end:], r.literal)
			if at < 0 {
				break
			}
			end += at + len(r.literal)
			scratch.found = append(scratch.found, end-len(r.literal), end)
		}
		return scratch.found, nil
	}
	scratch.runes, scratch.starts = scratch.runes[:0], scratch.starts[:0]
	for i, c := range s {
		scratch.runes, scratch.starts = append(scratch.runes, c), append(scratch.starts, i)
	}
	scratch.starts = append(scratch.starts, len(s))
	// The timeout is by the wall clock, so a pause of the machine gets a second try.
	if limit != 0 && r.search(scratch, limit) != nil && r.search(scratch, limit) != nil {
		return nil, ErrSlow
	}
	return scratch.found, nil
}

func (r *Regexp) search(scratch *Scratch, limit int) error {
	scratch.found = scratch.found[:0]
	return r.re.FindRunesMatches(scratch.runes, 0, func(m regexp2.MatchView) bool {
		for g := range r.groups {
			at, n, _ := m.GroupRange(g)
			scratch.found = append(scratch.found, scratch.starts[at], scratch.starts[at+n])
		}
		limit--
		return limit != 0
	})
}
