package sparklog

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/storage/faultfs"
	"github.com/weir/weir/internal/storage/s3test"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func logWith(t *testing.T, root string, entries map[string]string) (*Log, error) {
	store := storage.NewDisk(faultfs.New(), root)
	for name, content := range entries {
		must(t, store.Put(t.Context(), Dir+"/"+name, []byte(content)))
	}
	l := New(store)
	return l, l.Refresh(t.Context())
}

const sparksLine = `{"path":"file:///a%20b/env=x/d=1%253A2%20+/part-0.c000.snappy.parquet","size":812,"isDir":false,` +
	`"modificationTime":1700000000000,"blockReplication":1,"blockSize":33554432,"action":"add"}`

func TestEntriesAreSparksByteForByte(t *testing.T) {
	for _, entry := range []string{"v1\n" + sparksLine, "\xef\xbb\xbfv1\r\n" + sparksLine + "\r\n"} {
		l, err := logWith(t, "/mount/env=x", map[string]string{"0": entry})
		must(t, err)
		files, err := l.Read(t.Context(), 0)
		if must(t, err); len(files) != 1 || files[0].Name != "d=1%3A2 +/part-0.c000.snappy.parquet" {
			t.Fatalf("read %+v", files)
		}
		if got := appendFiles([]byte(header), files[0].root, files, files[0].modified); string(got) != "v1\n"+sparksLine {
			t.Errorf("wrote %s", got)
		}
	}
}

func TestTheNextCompactionIsWhereSparkExpectsIt(t *testing.T) {
	for names, want := range map[string]string{
		"":                        "9.compact",
		"0 1 2":                   "9.compact",
		"0 1 2 3 4 5 6 7 8 9 10":  "11.compact",
		"2.compact 3":             "5.compact",
		"19.compact":              "39.compact",
		"29.compact 30":           "39.compact",
		"35.compact":              "47.compact",
		"22.compact":              "45.compact",
		"0.compact":               "1.compact",
		"99.compact 199.compact":  "299.compact",
		"9.compact .19.x.tmp 019": "19.compact",
	} {
		entries := map[string]string{}
		for name := range strings.FieldsSeq(names) {
			entries[name] = "v1"
		}
		l, err := logWith(t, "/out", entries)
		must(t, err)
		for before := slices.Max(append([]int64{-1}, l.compacts...)); !l.isCompact(l.Last()) || l.Last() == before; {
			must(t, l.Append(t.Context(), l.Last()+1, nil))
		}
		if got := entryName(l.Last(), true); got != want {
			t.Errorf("after %q came %s, want %s", names, got, want)
		}
	}
}

func TestAnEmptyLogIsFoundInS3(t *testing.T) {
	store, err := storage.Open(s3test.New(t).URL("out"))
	must(t, err)
	l := New(store)
	for _, want := range []bool{false, true} {
		if must(t, l.Refresh(t.Context())); l.Present != want || l.Last() != -1 {
			t.Fatalf("the log is %+v, want present: %t", l, want)
		}
		must(t, store.Put(t.Context(), Dir+"/", nil))
	}
}

func TestALostEntryIsNamed(t *testing.T) {
	_, err := logWith(t, "/out", map[string]string{"9.compact": "v1", "11": "v1"})
	if !strings.Contains(fmt.Sprint(err), "_spark_metadata/10 of Spark's log is damaged") {
		t.Error(err)
	}
}

func TestCleanUpKeepsEveryFileAndRecentEntries(t *testing.T) {
	l, err := logWith(t, "/out", map[string]string{"0": "v1\n" + sparksLine, ".0.crc": ""})
	must(t, err)
	for _, step := range []struct{ id, first int64 }{{1, 0}, {99, 0}, {300, 1}, {1500, 500}} {
		must(t, l.Append(t.Context(), step.id, []File{{Name: fmt.Sprint(step.id)}}))
		l = New(l.store)
		if must(t, l.Refresh(t.Context())); l.First() != step.first {
			t.Errorf("at batch %d the first entry is %d, want %d", step.id, l.First(), step.first)
		}
	}
	if names, err := l.Names(t.Context()); len(names) != 5 || len(l.checksums) > 0 {
		t.Errorf("the log has files %v and checksums %v (%v)", names, l.checksums, err)
	}
}

// FuzzLog holds that whatever is read stays in the folder and can be written again.
func FuzzLog(f *testing.F) {
	f.Add("0 1 .1.crc", "v1\n"+sparksLine)
	f.Add("9.compact 10 19.compact", "v1\n"+`{"path":"s3a://b/x=%2F../y"}`+"\n\n"+`{"path":"/"}`)
	f.Add("2147483646.compact 7", "v2")
	f.Fuzz(func(t *testing.T, names, entry string) {
		l := Log{listing: parseListing(strings.Fields(names))}
		if _, lost := l.missing(); !lost && l.Begun() && l.needed()[0] != l.start(l.Last()) {
			t.Fatalf("readers need %v", l.needed())
		}
		text, err := body([]byte(entry))
		if err != nil {
			return
		}
		files, _ := parse(text, 0)
		for _, file := range files {
			again, err := parse(appendFiles(nil, file.root, []File{file}, time.Now()), 0)
			if !isLocal(file.Name) || err != nil || len(again) != 1 || again[0].Size != file.Size || !strings.HasSuffix(file.Name, again[0].Name) {
				t.Fatalf("%+v came back as %+v (%v)", file, again, err)
			}
		}
	})
}
