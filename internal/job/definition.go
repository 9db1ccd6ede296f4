package job

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/ddl"
	"github.com/weir/weir/source/kafka"
)

// Receipts keep a hash of the definition, so a job file must give the same text
// in every release. A new field is therefore omitted at its default.
const definitionVersion = "weir job definition 1\n"

// A sourceDefinition holds what decides the rows that a source makes of its
// records. Where they are read from, how fast and from which offset do not.
type sourceDefinition struct {
	ID              string            `json:"id"`
	Subscribe       []string          `json:"subscribe,omitempty"`
	Pattern         string            `json:"subscribePattern,omitempty"`
	PatternMatch    string            `json:"patternMatch,omitempty"`
	Assign          []string          `json:"assign,omitempty"`
	ReadUncommitted bool              `json:"readUncommitted,omitempty"`
	Format          string            `json:"format"`
	Columns         string            `json:"columns"`
	Headers         []string          `json:"headers,omitempty"`
	Constants       map[string]string `json:"constants,omitempty"`
	TimeZone        string            `json:"timeZone,omitempty"`
	SkipTombstones  bool              `json:"skipTombstones,omitempty"`
}

func (l *loader) define(s *sourceSpec, in engine.Input, c kafka.Config) sourceDefinition {
	d := sourceDefinition{
		ID:              in.ID,
		Subscribe:       slices.Compact(slices.Sorted(strings.FieldsSeq(strings.ReplaceAll(strings.Join(c.Subscribe, " "), ",", " ")))),
		Pattern:         strings.TrimSpace(c.SubscribePattern),
		PatternMatch:    c.PatternMatch,
		ReadUncommitted: strings.EqualFold(cmp.Or(c.IsolationLevel, c.Properties["isolation.level"]), "read_uncommitted"),
		Format:          s.Format,
		Columns:         ddl.Format(in.Format.Schema()),
		Headers:         s.Headers,
		Constants:       map[string]string{},
		SkipTombstones:  in.SkipTombstones,
	}
	for _, p := range c.Assign {
		d.Assign = append(d.Assign, fmt.Sprintf("%s/%d", p.Topic, p.Index))
	}
	for i, entry := range s.Constants {
		d.Constants[entry.Name] = l.constantText(&s.Constants[i].Value)
	}
	if zone := l.job.TimeZone.String(); s.Format == "json" && zone != "UTC" {
		d.TimeZone = zone
	}
	return d
}

// constantText leaves a secret as its reference. So it does a parameter under
// --each, where any line may supply it: all lines are one job.
func (l *loader) constantText(field *any) string {
	if _, isText := (*field).(string); !isText {
		return fmt.Sprint(*field)
	}
	var b strings.Builder
	for _, p := range l.Origin(field).Parts {
		if p.Secret || p.Reference != "" && l.Params.Line != nil {
			b.WriteString(p.Reference)
		} else {
			b.WriteString(p.Text)
		}
	}
	return b.String()
}

func definitionText(sources []sourceDefinition) string {
	slices.SortFunc(sources, func(a, b sourceDefinition) int { return cmp.Compare(a.ID, b.ID) })
	var b strings.Builder
	b.WriteString(definitionVersion)
	out := json.NewEncoder(&b)
	out.SetEscapeHTML(false)
	for _, s := range sources {
		// Strings and booleans always encode, and a Builder takes every write.
		_ = out.Encode(s)
	}
	return b.String()
}
