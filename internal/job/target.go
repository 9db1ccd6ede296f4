package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/suggest"
	"github.com/weir/weir/internal/units"
	"github.com/weir/weir/source"
	"github.com/weir/weir/source/kafka"
)

// Target reads the --to of a reset: earliest, latest, group, a time, one before now,
// or offsets for some partitions. It moves the source with that id, or all if id is empty.
func (j *Job) Target(ctx context.Context, to, id string) (engine.Target, error) {
	var ids []string
	for _, in := range j.Query.Inputs {
		ids = append(ids, in.ID)
	}
	if id != "" && !slices.Contains(ids, id) {
		return engine.Target{}, fmt.Errorf("--source: the job has no source %q, only %s", id, strings.Join(ids, ", "))
	}
	to, err := absolute(to, time.Now())
	if err != nil {
		return engine.Target{}, fmt.Errorf("--to: %w", err)
	}
	position, err := kafka.ParsePosition(to, j.TimeZone)
	if err != nil {
		return engine.Target{}, fmt.Errorf("--to: %w%s", err, targetHint(to))
	}
	var named map[string]map[int32]int64
	byPartition := json.Unmarshal([]byte(position.String()), &named) == nil
	if byPartition && id == "" && len(ids) > 1 {
		return engine.Target{}, fmt.Errorf("--to: offsets belong to one source; add --source with one of %s", strings.Join(ids, ", "))
	}
	return engine.Target{Offsets: func(input int, b source.Bounds) (source.Offsets, error) {
		in := j.Query.Inputs[input]
		if id != "" && in.ID != id {
			return nil, nil
		}
		if b = maps.Clone(b); byPartition {
			maps.DeleteFunc(b, func(p source.Partition, _ source.Span) bool {
				_, isNamed := named[p.Topic][p.Index]
				return !isNamed
			})
		}
		offsets, err := in.Source.(*kafka.Source).Resolve(ctx, position, b)
		if e, ok := errors.AsType[*kafka.ConfigError](err); ok {
			err = fmt.Errorf("--to: %w", e.Err)
		}
		return offsets, err
	}}, nil
}

// targetHint says what a --to that is no position may have meant.
func targetHint(to string) string {
	to = strings.TrimSpace(to)
	if hint := suggest.DidYouMean(to, []string{"earliest", "latest", "sinks"}); hint != "" {
		return hint
	}
	if _, err := absolute("-"+to, time.Now()); err == nil {
		return "; for that long ago, write -" + to
	}
	if to != "" && unicode.IsLetter(rune(to[0])) {
		return "; a time before now is written as -1h or -1d"
	}
	return ""
}

// absolute spells out a time such as -1h, and leaves any other text as it is.
func absolute(to string, now time.Time) (string, error) {
	text, relative := strings.CutPrefix(strings.TrimSpace(to), "-")
	if !relative {
		return to, nil
	}
	// Spark's -1 and -2 stand for the latest and the earliest offset.
	ago, err := units.ParseDuration(text)
	if err != nil || strings.Trim(text, "0123456789. ") == "" {
		return "", fmt.Errorf("%q is no time before now; give a number and a unit, such as -90m, -1h or -2d", to)
	}
	if ago > now.Sub(time.Unix(0, 0)) {
		ago = now.Sub(time.Unix(0, 0))
	}
	return now.Add(-ago).UTC().Format("2006-01-02T15:04:05.000Z"), nil
}
