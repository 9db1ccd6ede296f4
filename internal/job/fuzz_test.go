package job

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/job/document"
)

// namesAFile matches the keys whose files other packages read, and the escapes
// that could spell them. A fuzzer must not open files of its own choosing.
var namesAFile = regexp.MustCompile(`(?i)f[-_ ]*i[-_ ]*l[-_ ]*e[-_ '"\s]*:\s|file["']|keytab|cache|kerberos|gssapi|ssl\.|jaas|iam|\\`)

func FuzzLoad(f *testing.F) {
	for _, c := range allKeyCases() {
		_, with := c.jobs(f)
		f.Add(with)
	}
	for _, e := range examples(f) {
		f.Add(e.text)
	}
	f.Fuzz(func(t *testing.T, data string) {
		text, err := document.Text("job", strings.NewReader(data))
		if err != nil || namesAFile.MatchString(text) {
			return
		}
		l, err := withParams("BROKERS", "b:1", "N", "1").build(t, text)
		if err != nil {
			if problems, ok := errors.AsType[document.Problems](err); !ok || problems[0].File == "" {
				t.Fatalf("an error without a place: %v", err)
			}
			return
		}
		q, _ := l.job.Outline()
		if len(q.Inputs) == 0 || len(q.Inputs) != len(l.spec.Sources) || len(q.Sinks) == 0 || len(q.Sinks) != len(l.spec.Sinks) {
			t.Fatalf("a source or a sink was dropped without a word: %+v", q)
		}
		for _, in := range q.Inputs {
			if in.Source == nil || in.Format == nil {
				t.Fatalf("an input is incomplete without a word: %+v", in)
			}
		}
	})
}
