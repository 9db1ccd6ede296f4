package delta_test

import (
	"strings"
	"testing"

	"github.com/weir/weir/sink"
	"github.com/weir/weir/sink/delta"
)

func keyedBy(c delta.Config, key, sequence string) delta.Config {
	c.Upsert.Key, c.Upsert.SequenceBy = strings.Fields(key), sequence
	return c
}

func TestAnEditedKeyOrSequenceHasItsOwnIndex(t *testing.T) {
	const rows = 9000 // enough for an index on the disk
	c := upserting(t, t.TempDir())
	must(t, write(t, open(t, c), "job", manyChanges(t, 0, rows, 5, "a")))
	for i, edit := range []struct{ key, sequence, change, want string }{
		{"id", "part", "1 1 b", "[id:1 n:1 part:b]"},
		{"part id", "n", "2 6 a", "[id:2 n:6 part:a]"},
		{"id part", "n", "3 6 a", "[id:3 n:6 part:a]"},
		{"id", "", "4 0 c", "[id:4 n:0 part:c]"},
		{"ID", "n", "1 2 d", "[id:1 n:2 part:d]"},
	} {
		s := open(t, keyedBy(c, edit.key, edit.sequence))
		must(t, s.Check(t.Context(), "job", changes(t).Schema()))
		must(t, write(t, s, "job", changes(t, edit.change)))
		if got := scanned(t, c.Path, "id", "n", "part"); !strings.Contains(got, edit.want) || strings.Count(got, "[") != rows {
			t.Fatalf("after edit %d the table lacks %s, or has %d rows", i, edit.want, strings.Count(got, "["))
		}
	}
	if runs := glob(t, c.IndexCache, "*/*/*"); len(runs) < 4 {
		t.Errorf("the indexes on the disk are only %v", runs)
	}
}

func TestAnEditThatWouldForgetDeletedKeysIsRefused(t *testing.T) {
	c := keyedBy(upserting(t, t.TempDir()), "id part", "n")
	must(t, write(t, open(t, c), "job", changes(t, "1 5 a"), record(t, changeSchema, `{"id":2,"n":5,"part":"b","gone":true}`)))
	for _, edited := range []delta.Config{keyedBy(c, "id", "n"), keyedBy(c, "id part", ""), keyedBy(c, "id n", "part")} {
		const want = "key or sequenceBy has changed"
		wantError(t, open(t, edited).Check(t.Context(), "job", changes(t).Schema()), want)
		wantError(t, write(t, open(t, edited), "job", changes(t, "2 4 b")), want)
		wantError(t, write(t, open(t, edited), sink.ReplayJob("job"), changes(t, "2 4 b")), want)
	}
	// Another order of the key is no edit.
	must(t, write(t, open(t, keyedBy(c, "PART id", "n")), "job", changes(t, "2 4 b", "1 6 a")))
	wantChanges(t, c.Path, "1 6 a")

	putEntry(t, c.Path, 2, metadata(changeFields, `"weir.deletedKeys":"2"`))
	s := open(t, keyedBy(c, "id", "n"))
	must(t, write(t, s, "job", changes(t, "2 4 b")))
	must(t, write(t, s, "job", changes(t, "1 7 c")))
	wantChanges(t, c.Path, "1 7 c", "2 4 b")
	r, err := s.Receipt(t.Context(), "job")
	if must(t, err); !sink.UntracedSince(1, r, nil).Deletes || sink.UntracedSince(3, r, nil).Deletes {
		t.Errorf("a replay must doubt the letters from before the edit, and no later ones: %+v", r.Rereads)
	}
}

func TestAKeyThatTheStoredRowsDoNotSuitIsRefused(t *testing.T) {
	c := upserting(t, t.TempDir())
	c.OnSchemaChange = sink.AddColumns
	must(t, write(t, open(t, c), "job", changes(t, "1 1 a", "2 1 a", "3 1 b")))
	rows := record(t, changeSchema+", tenant INT", `{"id":1,"n":2,"part":"a","tenant":1}`)
	for key, want := range map[string]string{"part": "several rows for 1 such key", "id tenant": "without a value in tenant"} {
		s := open(t, keyedBy(c, key, "n"))
		wantError(t, s.Check(t.Context(), "job", rows.Schema()), want)
		wantError(t, write(t, s, "job", rows), want)
	}
	must(t, write(t, open(t, c), "job", changes(t, "2 2 c")))
	must(t, write(t, open(t, keyedBy(c, "part", "n")), "job", changes(t, "9 2 a")))
	wantChanges(t, c.Path, "2 2 c", "3 1 b", "9 2 a")
}
