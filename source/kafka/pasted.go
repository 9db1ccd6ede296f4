package kafka

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/weir/weir/source"
)

// Neither a topic's name nor a number can hold a quote, so every kind of
// quote is a delimiter.
var straighten = strings.NewReplacer(
	`\"`, `"`, "'", `"`, "‘", `"`, "’", `"`, "“", `"`, "”", `"`, "„", `"`,
	"\ufeff", "", "\u00a0", " ", "\u2212", "-",
)

// bareKey finds the partition numbers in a printed Python dict.
var bareKey = regexp.MustCompile(`([{,]\s*)(\d+)(\s*:)`)

// tidy undoes what pasting from a program, a shell or a document does to text.
func tidy(text string) string { return strings.Trim(straighten.Replace(text), "\" \t\r\n") }

// quote shows the start of a user's text in a message.
func quote(text string) string {
	const most = 80
	if len(text) > most {
		return strconv.Quote(strings.ToValidUTF8(text[:most], "")) + "..."
	}
	return strconv.Quote(text)
}

// A jsonWalker reads JSON of a known depth, so nesting needs no limit.
type jsonWalker struct{ dec *json.Decoder }

// walkTopics calls value for each member of the one object in text.
func walkTopics(text string, value func(w jsonWalker, topic string) error) error {
	w := jsonWalker{json.NewDecoder(strings.NewReader(bareKey.ReplaceAllString(text, `$1"$2"$3`)))}
	w.dec.UseNumber()
	err := w.object(func(topic string) error {
		if err := checkTopicName(topic); err != nil {
			return err
		}
		return value(w, topic)
	})
	if err != nil {
		return err
	}
	if _, err := w.dec.Token(); !errors.Is(err, io.EOF) {
		return errors.New("there is more text after the closing brace")
	}
	return nil
}

func (w jsonWalker) token() (json.Token, error) {
	tok, err := w.dec.Token()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the JSON ends too soon")
	}
	if err != nil {
		return nil, fmt.Errorf("near byte %d: %w", w.dec.InputOffset()+1, err)
	}
	return tok, nil
}

func (w jsonWalker) object(member func(key string) error) error {
	tok, err := w.token()
	if err != nil {
		return err
	}
	if tok != json.Delim('{') {
		return fmt.Errorf("found %s where { belongs", quote(fmt.Sprint(tok)))
	}
	return w.rest(func(key string) error { return member(strings.TrimSpace(key)) })
}

// rest calls each for the keys of an open object, or the items of an open
// array, and then reads its end.
func (w jsonWalker) rest(each func(text string) error) error {
	for w.dec.More() {
		text, err := w.scalar()
		if err != nil {
			return err
		}
		if err := each(text); err != nil {
			return err
		}
	}
	_, err := w.token()
	return err
}

func (w jsonWalker) scalar() (string, error) {
	tok, err := w.token()
	if err != nil {
		return "", err
	}
	return scalarText(tok)
}

func scalarText(tok json.Token) (string, error) {
	switch v := tok.(type) {
	case string:
		return strings.TrimSpace(v), nil
	case json.Number:
		return v.String(), nil
	case nil:
		return "", errors.New("found null where a number belongs")
	}
	return "", fmt.Errorf("found %v where a number belongs", tok)
}

// parseEach reads {"topic":{"partition":value}}.
func parseEach(text string, parse func(string) (int64, error)) (map[source.Partition]int64, error) {
	each := map[source.Partition]int64{}
	err := walkTopics(text, func(w jsonWalker, topic string) error {
		return w.object(func(key string) error {
			index, err := parseIndex(key)
			if err != nil {
				return fmt.Errorf("topic %s: %w", topic, err)
			}
			p := source.Partition{Topic: topic, Index: index}
			if _, twice := each[p]; twice {
				return fmt.Errorf("%s is given twice", p)
			}
			value, err := w.scalar()
			if err == nil {
				each[p], err = parse(value)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", p, err)
			}
			return nil
		})
	})
	if err == nil && len(each) == 0 {
		err = errors.New("no partition is given")
	}
	return each, err
}
