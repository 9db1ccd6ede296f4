package expr

import (
	"errors"
	"strings"

	"github.com/weir/weir/internal/javaregex"
)

var (
	errGroup       = errors.New("asks for a group that the pattern lacks; group 0 is the whole match")
	errReplacement = errors.New(`has a replacement that ends in \, or with a $ that names no group; write \\$ for a dollar sign`)
	errPosition    = errors.New("has a position below 1")
)

// A search is a regular expression and the text of one row.
type search struct {
	*javaregex.Regexp
	c    *call
	text string
	// found has a start and an end for each group of each match.
	found []int
}

func (s *search) find(limit int) (err error) {
	s.found, err = s.Find(&s.c.e.matcher, s.text, limit)
	return err
}

func (s *search) count() int { return len(s.found) / (2 * s.Groups()) }

func (s *search) bounds(match, group int) (start, end int) {
	at := 2 * (match*s.Groups() + group)
	return s.found[at], s.found[at+1]
}

func (s *search) group(match, group int) string {
	start, end := s.bounds(match, group)
	return s.text[start:end]
}

// defineRegex adds a function of a text, a pattern and any more arguments. Up
// to limit matches are found before f is called.
func defineRegex(names string, more []*typ, result *typ, limit int, f func(s search, i int32) error) *function {
	return defineTyped(names, append(takes(tString, tString), more...), func(b *binder, args []*node) *node {
		pattern := precompile(b, args[1], javaregex.Compile)
		if pattern.fixed != nil && len(more) == 1 && strings.HasPrefix(names, "regexp_extract") {
			if v := args[2].value; v != nil && !v.null[0] && uint64(v.ints[0]) >= uint64((*pattern.fixed).Groups()) {
				b.fail("%s %v", b.subject(), errGroup)
			}
		}
		return b.strict(result, each(func(c *call, i int32) error {
			re, err := pattern.get(c, c.in[1].texts[i])
			if err != nil {
				return err
			}
			s := search{Regexp: re, c: c, text: c.in[0].texts[i]}
			if limit != 0 {
				if err := s.find(limit); err != nil {
					return err
				}
			}
			return f(s, i)
		}), args...)
	})
}

func init() {
	const all = -1
	defineRegex("RLIKE,rlike,regexp,regexp_like", nil, tBool, 1, func(s search, i int32) error {
		s.c.out.bools[i] = s.count() > 0
		return nil
	})
	defineRegex("regexp_count", nil, tInt, all, func(s search, i int32) error {
		s.c.out.ints[i] = int64(s.count())
		return nil
	})
	defineRegex("regexp_instr", takes(tInt), tInt, 1, func(s search, i int32) error {
		if s.c.out.ints[i] = 0; s.count() > 0 {
			s.c.out.ints[i] = 1 + characters(s.text[:s.found[0]])
		}
		return nil
	}).orElse("0")
	defineRegex("regexp_substr", nil, tString, 1, func(s search, i int32) error {
		if s.count() == 0 || s.group(0, 0) == "" {
			return errNull
		}
		s.c.out.texts[i] = s.group(0, 0)
		return nil
	})
	defineRegex("regexp_extract", takes(tInt), tString, 1, func(s search, i int32) error {
		group, err := s.chosenGroup(i)
		if s.c.out.texts[i] = ""; err == nil && s.count() > 0 {
			s.c.out.texts[i] = s.group(0, group)
		}
		return err
	}).orElse("1")
	defineRegex("regexp_extract_all", takes(tInt), tStrings, all, func(s search, i int32) error {
		group, err := s.chosenGroup(i)
		if err != nil {
			return err
		}
		s.c.e.spend(16 * s.count())
		for match := range s.count() {
			s.c.out.parts[0].pushText(s.group(match, group))
		}
		s.c.out.seal(i, int32(s.count()))
		return nil
	}).orElse("1")
	defineRegex("regexp_replace", takes(tString, tInt), tString, 0, search.replace).orElse("1")
	defineRegex("split", takes(tInt), tStrings, 0, func(s search, i int32) error {
		n, err := s.split(s.c.out.parts[0], s.c.in[1].texts[i] == "", int(s.c.in[2].ints[i]))
		s.c.out.seal(i, n)
		return err
	}).orElse("-1")
	defineTyped("str_to_map", takes(tString, tString, tString), (*binder).textToMap).orElse("','", "':'")
}

func (s search) chosenGroup(i int32) (int, error) {
	group := s.c.in[2].ints[i]
	return int(group), failIf(s.count() > 0 && (group < 0 || group >= int64(s.Groups())), errGroup)
}

func (s search) replace(i int32) error {
	c, position := s.c, s.c.in[3].ints[i]
	if position < 1 {
		return errPosition
	}
	whole := s.text
	s.text = whole[skip(whole, position-1):]
	if err := s.find(-1); err != nil || s.count() == 0 || s.text == "" && position > 1 {
		c.out.texts[i] = whole
		return err
	}
	text, done := c.add(c.text, whole[:len(whole)-len(s.text)]), 0
	for match := range s.count() {
		start, end := s.bounds(match, 0)
		var ok bool
		if text, ok = s.expand(append(text, s.text[done:start]...), c.in[2].texts[i], match); !ok {
			return errReplacement
		}
		done = end
	}
	c.out.texts[i] = c.keep(append(text, s.text[done:]...))
	return nil
}

// expand appends a replacement, in which $1 and ${name} are groups and \ escapes.
func (s search) expand(text []byte, with string, match int) (_ []byte, ok bool) {
	for {
		at := strings.IndexAny(with, `\$`)
		if at < 0 {
			return s.c.add(text, with), true
		}
		mark := with[at]
		if text, with = s.c.add(text, with[:at]), with[at+1:]; with == "" {
			return text, false
		}
		group := -1
		switch {
		case mark == '\\':
			text, with = append(text, with[0]), with[1:]
			continue
		case with[0] == '{':
			if name, rest, closed := strings.Cut(with[1:], "}"); closed {
				group, with = s.Group(name), rest
			}
		case with[0]-'0' <= 9:
			// Digits count for as long as they name a group.
			group, with = int(with[0]-'0'), with[1:]
			for with != "" && with[0]-'0' <= 9 && group*10+int(with[0]-'0') < s.Groups() {
				group, with = group*10+int(with[0]-'0'), with[1:]
			}
		}
		if group < 0 || group >= s.Groups() {
			return text, false
		}
		text = s.c.add(text, s.group(match, group))
	}
}

// split adds up to limit pieces, or all if that is not positive, and counts them.
// With byCharacter there is no empty piece at the end.
func (s search) split(pieces *vector, byCharacter bool, limit int) (n int32, _ error) {
	if err := s.find(-1); err != nil {
		return 0, err
	}
	s.c.e.spend(16 * s.count())
	done := 0
	for match := 0; match < s.count() && int(n)+1 != limit; match++ {
		if start, end := s.bounds(match, 0); end > 0 && (!byCharacter || end < len(s.text)) {
			pieces.pushText(s.text[done:start])
			done, n = end, n+1
		}
	}
	pieces.pushText(s.text[done:])
	return n + 1, nil
}

func (b *binder) textToMap(args []*node) *node {
	between := constantOf(b, tString, b.constantText(args[2], "separator of keys and values"))
	entries := b.apply("split", args[0], args[1], b.numeral("-1"))
	return b.apply("map_from_entries", b.transform(entries, b.lambda(entries, nil, func(p []*node) *node {
		return b.let(b.apply("split", p[0], between, b.numeral("2")), func(pair *node) *node {
			return b.structure([]string{"key", "value"}, []*node{b.apply("get", pair, b.numeral("0")), b.apply("get", pair, b.numeral("1"))})
		})
	})))
}
