package job

import (
	"strings"
	"testing"
)

func TestFoldersThatWouldMixTheirFilesAreRefused(t *testing.T) {
	const stores = "connections: {one: {endpoint: 'http://127.0.0.1:1'}, two: {endpoint: 'http://127.0.0.1:2'}}"
	for _, c := range []struct{ sinks, letters, checkpoint, want string }{
		{"parquet: {path: out}", "bad", "out/state", "checkpoint: is inside the folder of the sink of line 2"},
		{"delta: {path: out}", "bad", "./out/", "checkpoint: is also the folder of the sink of line 2"},
		{"parquet: {path: state/offsets}", "bad", "state", "checkpoint: needs the name offsets, which the folder of the sink of line 2 has"},
		{"parquet: {path: out}", "Weir/bad", ".", "checkpoint: needs the name weir, which the folder of the dead letters of line 3 has"},
		{"parquet: {path: /out}", "bad", "'file:///out/state'", "checkpoint: is inside"},
		{"parquet: {path: out}", "bad", "bad/state", "checkpoint: is inside the folder of the dead letters of line 3"},
		{"parquet: {path: out}", "out/bad", "state", "3: path: is inside the folder of the sink"},
		{"parquet: {path: bad/out}", "bad", "state", "path: holds the folder of the sink"},
		{"delta: {path: out}", "out", "state", "path: is also the folder"},
		{"parquet: {path: out}, delta: {path: out/more}", "bad", "state", "path: is inside"},
		{"parquet: {path: 's3://lake/out'}", "bad", "'S3A://lake//out/state'", "checkpoint: is inside"},
		{"parquet: {path: 's3a://lake', connection: one}", "bad", "'s3://lake/state'", "checkpoint: is inside"},
		{"parquet: {path: 's3://lake/out'}", "'s3a://lake/out'", "state", "path: is also the folder"},
		{"parquet: {path: out}", "bad", "out/_day=1", "checkpoint: is inside"},
		{"delta: {path: out}", "bad", "out/_delta_log/state", "checkpoint: is inside"},
		{"parquet: {path: out}", "out/_weir", "state", "path: is inside"},

		{"parquet: {path: out}", "bad", ".", ""},
		{"delta: {path: 's3://lake/job/out'}", "'s3://lake/job/offsets2'", "'s3://lake/job'", ""},
		{"parquet: {path: out}", "out/_bad", "out/_checkpoint", ""},
		{"delta: {path: out}", "out/.bad/x", "out/x/.state", ""},
		{"parquet: {path: out}", "out-bad", "out.state", ""},
		{"parquet: {path: 's3://lake/out'}", "'s3://lake2/out'", "'s3a://lake/out/_checkpoint'", ""},
		{"parquet: {path: 's3://lake/out', connection: one}", "'s3://lake/out/bad', connection: two", "state", ""},
	} {
		_, err := fixture{}.build(t, stores+"\nsinks: ["+c.sinks+"]\ndeadLetter: {parquet: {path: "+c.letters+"}}\ncheckpoint: "+c.checkpoint+
			"\nsources: [{"+aTopic+", onBadRecord: deadLetter}]")
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAPlanStaysOutOfASinksFolderHoweverThatIsSpelled(t *testing.T) {
	l := fixture{}.mustBuild(t, "{sinks: [parquet: {path: 's3://lake/out'}], trigger: batch, sources: [{"+aTopic+"}]}")
	for plan, refused := range map[string]bool{"s3a://lake/out/plan": true, "s3://lake/out": true, "s3a://lake/out/_plan": false, "plan": false} {
		if _, err := l.job.PlanFolder(plan); (err != nil) != refused {
			t.Errorf("%s: got %v", plan, err)
		}
	}
}
