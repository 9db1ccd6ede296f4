package kafka

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/weir/weir/source"
)

// maxAssigned limits the partitions that assign may name.
const maxAssigned = 200_000

// ParseAssign reads assign in Spark's form, {"orders":[0,1]}, with any quotes.
// In place of an array it takes a string such as "0,3-7".
func ParseAssign(text string) ([]source.Partition, error) {
	set := partitionSet{}
	err := walkTopics(tidy(text), func(w jsonWalker, topic string) error {
		add := func(list string) error { return set.add(topic, list) }
		tok, err := w.token()
		if err != nil {
			return err
		}
		if tok == json.Delim('[') {
			if !w.dec.More() {
				return fmt.Errorf("topic %s: no partition is given", topic)
			}
			return w.rest(add)
		}
		list, err := scalarText(tok)
		if err != nil {
			return err
		}
		return add(list)
	})
	if err == nil && len(set) == 0 {
		err = errors.New("no topic is given")
	}
	if err != nil {
		return nil, fmt.Errorf(`%w; write it as {"orders":[0,1]} or {"orders":"0,3-7"}`, err)
	}
	return sortedPartitions(set), nil
}

type partitionSet map[source.Partition]bool

func (s partitionSet) add(topic, list string) error {
	named := 0
	for item := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		first, last, err := parseIndexRange(item)
		if err != nil {
			return fmt.Errorf("topic %s: %w", topic, err)
		}
		size := int(last) - int(first) + 1
		if named += size; max(named, len(s)+size) > maxAssigned {
			return fmt.Errorf("more than %d partitions are named; use subscribe to read whole topics", maxAssigned)
		}
		for i := range size {
			s[source.Partition{Topic: topic, Index: first + int32(i)}] = true
		}
	}
	if named == 0 {
		return fmt.Errorf("topic %s: no partition is given", topic)
	}
	return nil
}

func parseIndexRange(item string) (first, last int32, err error) {
	item = strings.TrimSpace(strings.ReplaceAll(item, "–", "-"))
	from, to, isRange := strings.Cut(item, "-")
	if !isRange {
		to = from
	}
	first, errFirst := parseIndex(from)
	last, errLast := parseIndex(to)
	switch {
	case errFirst != nil || errLast != nil:
		return 0, 0, fmt.Errorf("%s is neither a partition number nor a range such as 3-7", quote(item))
	case first > last:
		return 0, 0, fmt.Errorf("the range %s runs backwards; write %d-%d", item, last, first)
	}
	return first, last, nil
}

func parseIndex(text string) (int32, error) {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%s is not a partition number", quote(text))
	}
	return int32(n), nil
}
