package job

import (
	"fmt"
	"io"
	"log/slog"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/internal/job/document"
	"github.com/weir/weir/internal/job/params"
	"github.com/weir/weir/internal/spark/ddl"
	"github.com/weir/weir/internal/storage"
)

// Loading makes no connection, so nothing ever dials the hosts in these tests.

// A fixture is a job at jobs/job.yaml, and what surrounds it.
type fixture struct {
	params      params.Set
	line        string
	files       map[string]string
	connections string
}

// build returns the loader with its mistakes, for a look at what it configured.
func (f fixture) build(t testing.TB, text string) (*loader, error) {
	t.Helper()
	file, err := Parse("jobs/job.yaml", text)
	if err != nil {
		return nil, err
	}
	file.read = func(path string) (string, error) {
		if text, ok := f.files[path]; ok {
			return text, nil
		}
		return "", document.Errorf(document.Position{File: path}, "cannot read the file")
	}
	l, err := file.decode(Options{
		Params: f.params, Line: f.line, Connections: f.connections, Console: io.Discard, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return nil, err
	}
	l.build()
	t.Cleanup(func() {
		if err := l.job.Close(); err != nil {
			t.Error(err)
		}
	})
	return l, l.Err()
}

func (f fixture) mustBuild(t testing.TB, text string) *loader {
	t.Helper()
	l, err := f.build(t, text)
	if err != nil {
		t.Fatalf("%v\nin\n%s", err, text)
	}
	return l
}

func withParams(pairs ...string) fixture {
	values := params.Values{}
	for i := 0; i < len(pairs); i += 2 {
		values[pairs[i]] = pairs[i+1]
	}
	return fixture{params: params.Set{Flags: values}}
}

// withSource gives a whole job whose source has the given keys, from line 5 on.
func withSource(keys ...string) string {
	return "sinks: [parquet: {path: out}]\ncheckpoint: state\nsources:\n  - brokers: b:1\n    " + strings.Join(keys, "\n    ") + "\n"
}

// settings prints everything that the loader handed to the engine, the sources,
// the sinks and the actions, without addresses.
func settings(l *loader) string {
	var b strings.Builder
	q := l.job.Query
	fmt.Fprintf(&b, "Name:%s Notes:%s Trigger:%s %+v Workers:%d MemoryLimit:%d Zone:%s\n%s",
		q.Name, l.job.Notes, q.Trigger, q.StopWhen, q.Workers, q.MemoryLimit, l.job.TimeZone, q.Definition)
	if q.Checkpoint != nil && !l.routes.isGlance() {
		fmt.Fprintf(&b, "Checkpoint:%s\n", locationSettings(*l.job.checkpoint))
	}
	if q.State != nil && storage.IsS3(q.State.String()) {
		fmt.Fprintf(&b, "State:%s Cache:%s\n", q.State, reflect.ValueOf(q.State).Elem().FieldByName("cacheRoot"))
	}
	for i, in := range q.Inputs {
		if in.Format != nil {
			fmt.Fprintf(&b, "Columns:%s\n", ddl.Format(in.Format.Schema()))
		}
		b.WriteString(payloadSettings(l, i))
		c := kafkaSource{l.sourceContext()}.config(&l.spec.Sources[i])
		if c.ConnectionRetries != nil {
			fmt.Fprintf(&b, "Retries:%d\n", *c.ConnectionRetries)
		}
		in.Source, in.Format, c.Logger, c.ConnectionRetries = nil, nil, nil, nil
		fmt.Fprintf(&b, "%+v\n%+v\n", in, c)
	}
	for _, s := range q.Sinks {
		fmt.Fprintf(&b, "Sink:%s\n", s)
	}
	if q.DeadLetter != nil {
		fmt.Fprintf(&b, "DeadLetter:%s OnBadRecord:%d\n", q.DeadLetter, q.Inputs[0].OnBadRecord)
	}
	for _, at := range l.job.folders {
		fmt.Fprintf(&b, "Folder:%s\n", locationSettings(at))
	}
	for i := range l.spec.Sinks {
		b.WriteString(sinkSettings(l, &l.spec.Sinks[i]) + "\n")
	}
	b.WriteString(tableSettings(l))
	actions := l.actions.config()
	fmt.Fprintf(&b, "Hook:%t Pre:%+v Post:%+v\n", q.Hook != nil, actions.Pre, actions.Post)
	return b.String()
}

func locationSettings(at location) string {
	if !storage.IsS3(at.path) {
		return at.path
	}
	s3, pathStyle := at.config.S3, "default"
	if s3.PathStyle != nil {
		pathStyle = strconv.FormatBool(*s3.PathStyle)
	}
	s3.PathStyle = nil
	return fmt.Sprintf("%s UploadBuffer:%d PathStyle:%s %+v", at.path, at.config.UploadBuffer, pathStyle, s3)
}

func sinkSettings(l *loader, s *sinkSpec) string {
	kind, found := s.Kind.Chosen(&l.Decoder)
	if !found {
		return ""
	}
	c := l.sinks.context(s, kind)
	quiet := *c.env
	quiet.Logger = nil
	c.env = &quiet
	switch k := kind.(type) {
	case *parquetSink:
		return fmt.Sprintf("%+v", k.config(c))
	case *deltaSink:
		return fmt.Sprintf("%+v", k.config(c))
	case *sqlSink:
		return fmt.Sprintf("%+v URL:%s", k.config(c), l.connections.byName[k.Spec.Connection].spec.databaseURL(l.reader))
	case *consoleSink:
		return fmt.Sprintf("%+v", k.config(c))
	}
	return ""
}
