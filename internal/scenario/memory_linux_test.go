//go:build integration

package scenario

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir/internal/kafkatest"
)

const manyKeysJob = `
name: scenario
sources:
  - {brokers: "${BROKERS}", subscribe: "${TOPIC}", format: json, schema: "id STRING, n BIGINT", maxOffsetsPerTrigger: "${MAX}"}
transforms:
  - dedup: {key: id, within: 7d}
sinks:
  - parquet: {path: "out-${MAX}"}
trigger: availableNow
checkpoint: checkpoint-${MAX}
`

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakOf follows a process until it ends. Its rusage would start at this one's peak.
func peakOf(pid int) (bytes int64) {
	for ; ; time.Sleep(20 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		m := peakLine.FindSubmatch(status)
		if m == nil {
			return bytes
		}
		kilobytes, _ := strconv.ParseInt(string(m[1]), 10, 64)
		bytes = kilobytes << 10
	}
}

func TestDedupOfTwentyMillionKeysStaysUnder512MB(t *testing.T) {
	const keys, partitions, perCall = 20_000_000, 4, 100_000
	s := &scene{t: t, Cluster: kafkatest.Fake(t), dir: t.TempDir(), patience: 20 * time.Minute}
	s.topic = s.Topic(partitions)
	s.writeJob(manyKeysJob)
	// The last call repeats the first.
	for call := range uint64(keys/perCall + 1) {
		values := make([]string, perCall)
		for i := range values {
			n := (call*perCall + uint64(i)) % keys
			values[i] = fmt.Sprintf(`{"id":"%016x%016x","n":%d}`, n*0x9e3779b97f4a7c15, n*0xc2b2ae3d27d4eb4f, n)
		}
		s.ProduceCompressed(kafkatest.LZ4, s.topic, kafkatest.Values(int32(call%partitions), values...)...)
	}
	for _, batch := range []int{2 * keys, 1_000_000} {
		cmd := s.command(fmt.Sprint("MAX=", batch))
		s.must(cmd.Start())
		peak := peakOf(cmd.Process.Pid)
		if err := cmd.Wait(); err != nil {
			t.Fatalf("%v\n%s", err, cmd.Stderr)
		}
		s.wantIn(fmt.Sprint(cmd.Stderr), "wrote 20,000,000 rows", "100,000 filtered")
		t.Logf("batches of up to %d: peak %d MB, CPU %s", batch, peak/1e6, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
		if peak == 0 || peak >= 512e6 {
			t.Errorf("the peak was %d bytes", peak)
		}
	}
}
