package scenario

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/internal/storage/s3test"
	"github.com/weir/weir/internal/testkit/deltatest"
)

// Each id comes twice on each of two partitions, and so makes one pair.
const totalsJob = `
name: scenario
connections:
  lake: {endpoint: '%s', accessKey: %s, secretKey: %s}
sources:
  - {id: a, brokers: "${BROKERS}", assign: {TOPIC: "0"}, format: json, schema: id BIGINT, startingOffsets: earliest, maxOffsetsPerTrigger: "${MAX}"}
  - {id: b, brokers: "${BROKERS}", assign: {TOPIC: "1"}, format: json, schema: id BIGINT, startingOffsets: earliest, maxOffsetsPerTrigger: "${MAX}"}
transforms:
  - {dedup: {key: id, within: 1h}, from: a}
  - {dedup: {key: id, within: 1h}, from: b}
  - join: {left: a, right: b, on: id, within: 1h}
sinks:
  - parquet: {path: '%[4]s/out', connection: lake}
  - delta: {path: '%[4]s/totals', connection: lake}
    outputMode: complete
    transforms:
      - query: SELECT id %% 7 AS k, count(*) AS n, sum(id) AS total FROM input GROUP BY id %% 7
trigger: ${TRIGGER:-availableNow}
checkpoint: %[4]s/checkpoint
`

func newTotalsScene(t *testing.T) *scene {
	s := newScene(t, 2)
	s.bucket = s3test.New(t)
	s.writeJob(fmt.Sprintf(totalsJob, s.bucket.Endpoint, s.bucket.AccessKey, s.bucket.SecretKey, s.bucket.Root))
	return s
}

// producePairs sends the repeats and the partners of n ids well after the first.
func (s *scene) producePairs(n int) {
	first := s.next
	for _, partition := range []int32{0, 1, 1, 0} {
		s.next = first
		s.produce(partition, n)
	}
}

// onNewMachine adds the parameters of a process whose disk is empty.
func (s *scene) onNewMachine(params ...string) []string {
	return append(params, "HOME="+s.t.TempDir(), "TMPDIR="+s.t.TempDir())
}

func (s *scene) wantTotalsOfPairs() {
	s.t.Helper()
	s.wantIDs(0, s.next)
	got, want := map[int64][2]int64{}, map[int64][2]int64{}
	for id := range s.next {
		want[id%7] = [2]int64{want[id%7][0] + 1, want[id%7][1] + id}
	}
	for _, file := range deltatest.Files(s.t, s.location("totals")) {
		for _, row := range file.Rows {
			k := row["k"].(int64)
			got[k] = [2]int64{got[k][0] + row["n"].(int64), got[k][1] + row["total"].(int64)}
		}
	}
	if !maps.Equal(got, want) {
		s.t.Fatalf("the totals are %v, want %v", got, want)
	}
}

func (s *scene) askNewMachine(args ...string) string {
	s.t.Helper()
	cmd := s.command(s.onNewMachine("MAX=1000")...)
	cmd.Args = append(cmd.Args[:1], args...)
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("weir %v: %v\n%s%s", args, err, out, cmd.Stderr)
	}
	return string(out)
}

func TestAJobThatIsKilledGoesOnFromS3WithoutItsDisk(t *testing.T) {
	s := newTotalsScene(t)
	dropped := s.bucket.DropWriteReplies(23)
	for round := range 4 {
		s.producePairs(60)
		cmd := s.command(s.onNewMachine("TRIGGER=0s", "MAX=25")...)
		if code, err := killLater(cmd, 2, time.Duration(round)*15*time.Millisecond); err != nil || code != -1 {
			t.Fatalf("round %d: exit code %d (%v)\n%s", round, code, err, cmd.Stderr)
		}
	}
	s.wantIn(s.run(0, s.onNewMachine("MAX=1000")...), "restoring the state")
	if s.wantTotalsOfPairs(); dropped() == 0 {
		t.Error("no reply was lost")
	}
	s.bucket.Meddle(nil)

	s.wantIn(s.askNewMachine("status", "job.yaml"), "The state holds 7 groups.\nThe state takes about ")
	s.wantIn(s.askNewMachine("reset", "job.yaml", "--to", "latest"), "The state is kept.")
	s.wantIn(s.askNewMachine("reset", "job.yaml", "--to", "sinks", "--state", "rebuild", "--yes"), "The state is rebuilt.", "960 offsets")
	s.next -= 30
	s.producePairs(60)
	s.run(0, s.onNewMachine("MAX=1000")...)
	s.wantTotalsOfPairs()
}

func TestAStaleCopyThatWakesLeavesTheStateInS3Alone(t *testing.T) {
	s := newTotalsScene(t)
	s.producePairs(40)
	s.run(0, s.onNewMachine("MAX=1000")...)

	// The stale copy's manifest is on its way when the copy is paused.
	var once sync.Once
	held, release, answered := make(chan string, 1), make(chan struct{}), make(chan int, 1)
	wake := sync.OnceFunc(func() { close(release) })
	defer wake()
	s.bucket.Meddle(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		first := false
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/weir/state/all/manifests/") {
			once.Do(func() { first = true })
		}
		if !first {
			store.ServeHTTP(w, r)
			return
		}
		held <- filepath.Base(r.URL.Path)
		<-release
		reply := httptest.NewRecorder()
		store.ServeHTTP(reply, r)
		answered <- reply.Code
		w.WriteHeader(reply.Code)
	})
	s.producePairs(40)
	stale := s.command(s.onNewMachine("MAX=30")...)
	s.must(stale.Start())
	var manifest string
	select {
	case manifest = <-held:
	case <-time.After(s.patience):
		t.Fatal("the copy committed no state")
	}
	s.must(stale.Process.Signal(syscall.SIGSTOP))

	// Each run cleans up after its first commit.
	for range 2 {
		s.producePairs(40)
		s.run(0, s.onNewMachine("MAX=1000")...)
	}
	if _, err := os.Stat(filepath.Join(s.onDisk("checkpoint/weir/state/all/manifests"), manifest)); err == nil {
		t.Fatalf("manifest %s has not been freed", manifest)
	}
	wake()
	s.must(stale.Process.Signal(syscall.SIGCONT))
	if err := stale.Wait(); stale.ProcessState.ExitCode() != 4 || <-answered != http.StatusOK {
		t.Fatalf("the stale copy should win its number and then exit 4, but ended with %v:\n%s", err, stale.Stderr)
	}
	s.next -= 100
	s.producePairs(140)
	s.run(0, s.onNewMachine("MAX=1000")...)
	s.wantTotalsOfPairs()
}
