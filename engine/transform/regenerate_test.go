//go:build regenerate

package transform_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/testserver"
)

var (
	updateAnswers = flag.Bool("update", false, "rewrite testdata/spark/answers.jsonl")
	onlyNew       = flag.Bool("new", false, "ask Spark only the queries that have no stored answer")
)

// TestStoredAnswersAreSparks takes minutes, and its result changes only with
// Spark or the queries, so it has a build tag of its own.
func TestStoredAnswersAreSparks(t *testing.T) {
	folder, err := filepath.Abs(sparkFolder)
	if err != nil {
		t.Fatal(err)
	}
	args := []string{folder}
	if *onlyNew {
		args = append(args, "new")
	}
	fresh := testserver.Spark(t, filepath.Join(folder, "answers.py"), args...)
	if *updateAnswers {
		if err := os.WriteFile(filepath.Join(folder, "answers.jsonl"), []byte(fresh), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	stored := slices.Collect(strings.Lines(string(sparkFile(t, "answers.jsonl"))))
	for line := range strings.Lines(fresh) {
		if !slices.Contains(stored, line) {
			t.Errorf("Spark now answers %s", line)
		}
	}
	if got := strings.Count(fresh, "\n"); got != len(stored) {
		t.Errorf("Spark gives %d answers, and %d are stored", got, len(stored))
	}
}
