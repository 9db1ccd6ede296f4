package monitor

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/job"
	"github.com/weir/weir/internal/testkit/kafkatest"
)

const (
	testToken = "0123456789abcdef"
	markup    = `<img src=x onerror=alert(1)><b>hi</b>`
)

var quiet = slog.New(slog.DiscardHandler)

// A fixture is a server on a free loopback port.
type fixture struct {
	*Server
	t        *testing.T
	stopping context.Context
	stop     func()
}

func serve(t *testing.T, token string) *fixture {
	f := &fixture{t: t}
	f.stopping, f.stop = context.WithCancel(context.Background())
	var err error
	if f.Server, err = Listen(Config{Address: "127.0.0.1:0", Token: token, Stop: f.stop, Logger: quiet}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	return f
}

// run shows a real job, which reads topic t as JSON, until the test ends.
func (f *fixture) run(c *kafkatest.Cluster, more string) {
	f.runWith(c, "sinks: [parquet: {path: lake}]", "skip", more)
}

func (f *fixture) runWith(c *kafkatest.Cluster, sinks, onBadRecord, more string) {
	path := filepath.Join(f.t.TempDir(), "orders.yaml")
	err := os.WriteFile(path, []byte(`
notes: '`+markup+`'
`+sinks+`
checkpoint: state
sources:
  - brokers: `+c.Brokers[0]+`
    subscribe: t
    startingOffsets: earliest
    format: json
    schema: n INT
    onBadRecord: `+onBadRecord+`
`+more), 0o666)
	if err != nil {
		f.t.Fatal(err)
	}
	file, err := job.Read(path)
	if err != nil {
		f.t.Fatal(err)
	}
	j, err := file.Load(job.Options{Logger: quiet})
	if err != nil {
		f.t.Fatal(err)
	}
	q := j.Query
	q.Stop = f.stopping.Done()
	m, end := Watch(&q, Options{Notes: j.Notes, Version: "test", Interval: 50 * time.Millisecond})
	f.Show(m)
	done := make(chan struct{})
	go func() {
		defer close(done)
		if _, err := engine.Run(f.t.Context(), q); err != nil && f.t.Context().Err() == nil {
			f.t.Error(err)
		}
	}()
	f.t.Cleanup(func() {
		<-done
		end()
		_ = j.Close()
	})
}

// do sends "METHOD path" with headers written as "Name: value".
func (f *fixture) do(route string, headers ...string) (int, string) {
	f.t.Helper()
	method, path, _ := strings.Cut(route, " /")
	req, err := http.NewRequest(method, f.URL()+path, nil)
	if err != nil {
		f.t.Fatal(err)
	}
	for _, h := range headers {
		name, value, _ := strings.Cut(h, ": ")
		if req.Header.Set(name, value); name == "Host" {
			req.Host = value
		}
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		f.t.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		f.t.Fatal(err)
	}
	return resp.StatusCode, string(body)
}

// await waits until the first series that matches the pattern lies between two values.
func (f *fixture) await(pattern string, least, most float64) {
	f.t.Helper()
	series := regexp.MustCompile(`(?m)^weir_` + pattern + `.* (\S+)$`)
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		_, body := f.do("GET /metrics", "Authorization: Bearer "+f.token)
		m := series.FindStringSubmatch(body)
		if m != nil {
			if n, err := strconv.ParseFloat(m[1], 64); err == nil && least <= n && n <= most {
				return
			}
		}
		if time.Now().After(deadline) {
			f.t.Fatalf("%s: got %q, want %v to %v", pattern, m, least, most)
		}
	}
}

// orders returns a cluster whose topic t has two good records and a bad one.
func orders(t *testing.T, partitions int32) *kafkatest.Cluster {
	c := kafkatest.Fake(t)
	c.CreateTopic("t", partitions, "retention.ms=86400000")
	c.ProduceValues("t", 0, `{"n":1}`, `{"n":"`+markup+`"}`, `{"n":3}`)
	return c
}
