package scenario

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/deltatest"
)

func newDeltaScene(t *testing.T) *scene {
	s := newScene(t, 3)
	s.must(os.WriteFile(filepath.Join(s.dir, "job.yaml"), []byte(strings.Replace(jobFile, "- parquet:", "- delta:", 1)), 0o600))
	return s
}

func (s *scene) wantTableHasEveryID() {
	s.t.Helper()
	ids := deltatest.IDs(s.t, s.location("out"))
	slices.Sort(ids)
	if rows, distinct := int64(len(ids)), slices.Compact(ids); rows != s.next || int64(len(distinct)) != rows || distinct[rows-1] != rows-1 {
		s.t.Fatalf("the table has %d rows with %d ids, want each of %d once", rows, len(distinct), s.next)
	}
}

func TestKillsAndRacesLeaveEveryRecordOnceInDelta(t *testing.T) {
	s := newDeltaScene(t)
	s.survive(10)
	s.wantTableHasEveryID()
}

func TestKillsRacesAndLostRepliesOnS3LeaveEveryRecordOnceInDelta(t *testing.T) {
	s := newDeltaScene(t)
	s.moveToS3()
	dropped := s.bucket.DropWriteReplies(7)
	s.survive(12)
	if s.wantTableHasEveryID(); dropped() == 0 {
		t.Error("no reply was lost")
	}
}

func TestShortRunsCompactTheirTableUnlessToldNotTo(t *testing.T) {
	for setting, files := range map[string]string{"auto": "in 2 sound files", "off": "in 11 sound files"} {
		s := newScene(t, 1)
		s.writeJob(jobWithSink("delta: {path: out, maintenance: "+setting+"}", ""))
		for _, records := range []int{9, 1, 1} {
			s.produce(0, records)
			s.run(0, "MAX=1")
		}
		s.verify(0, "11 rows offset by offset, "+files)
	}
}
