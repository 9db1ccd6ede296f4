package job

import (
	"slices"

	"github.com/weir/weir/source"
	"github.com/weir/weir/source/decode/json"
	"github.com/weir/weir/source/decode/metadata"
	"github.com/weir/weir/source/decode/raw"
)

// originalColumn holds the --each line.
const originalColumn = "kafka_original"

// format returns nil after a mistake.
func (l *loader) format(s *sourceSpec, groupID string) source.Format {
	extra := l.extraColumns(s, groupID)
	payload := l.payload(s)
	if payload == nil || !l.Sound(&s.Metadata, &s.Headers, &s.Constants) {
		return nil
	}
	format, err := metadata.With(payload, extra)
	if err != nil {
		l.reportAll(s, err)
		return nil
	}
	return format
}

func (l *loader) payload(s *sourceSpec) source.Format {
	if !l.Sound(&s.Format, &s.Schema) {
		return nil
	}
	l.onlyWith(&s.Schema, s.Format == "json", "format: json")
	switch {
	case !l.Sound(&s.Schema):
		return nil
	case s.Format == "binary":
		return raw.Binary()
	case s.Format == "string":
		return raw.String()
	case !l.Given(&s.Schema):
		l.Errorf(&s.Format, "json needs a schema, such as schema: id BIGINT, name STRING")
		return nil
	}
	format, err := json.New(json.Config{Schema: s.Schema, TimeZone: l.job.TimeZone})
	if err != nil {
		l.Errorf(&s.Schema, "%v", err)
		return nil
	}
	return format
}

func (l *loader) extraColumns(s *sourceSpec, groupID string) metadata.Config {
	c := metadata.Config{
		Metadata: slices.DeleteFunc(slices.Clone(s.Metadata), func(name string) bool { return name == "original" }),
		GroupID:  groupID, IncludeHeaders: s.IncludeHeaders, Headers: s.Headers,
	}
	if len(c.Metadata) < len(s.Metadata) {
		l.job.NeedsLine = true
		c.Constants = append(c.Constants, metadata.Constant{Name: originalColumn, Value: l.Line})
	}
	for i, entry := range s.Constants {
		if entry.Value == nil {
			l.Errorf(&s.Constants[i].Value, "a constant cannot be null; put the word in quotes if it is text")
			continue
		}
		c.Constants = append(c.Constants, metadata.Constant{Name: entry.Name, Value: entry.Value})
	}
	return c
}
