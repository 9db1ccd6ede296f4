package parquet

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/storage/faultfs"
	"github.com/weir/weir/sink"
)

func TestAnArchiveOfSeveralPartsIsWalkedFromAnyNumber(t *testing.T) {
	a := archive{storage.NewDisk(faultfs.New(), "/disk"), "job"}
	for n := range int64(5) {
		var lines bytes.Buffer
		text, _ := gzip.NewWriterLevel(&lines, gzip.NoCompression)
		_, padErr := text.Write(bytes.Repeat([]byte(" "), partBytes/2))
		line := archived{manifestVersion, n, &manifest{Receipt: &sink.Receipt{Rows: n}}}
		listing, listErr := a.list(t.Context(), a.dir())
		err := errors.Join(padErr, listErr, json.NewEncoder(text).Encode(line), text.Close())
		if err := errors.Join(err, a.extend(t.Context(), listing, n+1, lines.Bytes())); err != nil {
			t.Fatal(err)
		}
	}
	walk := func(from int64) (seen []int64) {
		next, err := a.walk(t.Context(), from, func(_ string, m *manifest, problem error) error {
			if problem != nil {
				seen = append(seen, -1)
			} else {
				seen = append(seen, m.Receipt.Rows)
			}
			return nil
		})
		if next != 5 || err != nil {
			t.Fatalf("the walk from %d ends at %d (%v)", from, next, err)
		}
		return seen
	}
	for from := range int64(6) {
		if seen := walk(from); !slices.Equal(seen, []int64{0, 1, 2, 3, 4}[from:]) {
			t.Fatalf("the walk from %d visits %v", from, seen)
		}
	}
	if err := a.store.Delete(t.Context(), a.fullDir()+"/"+span{2, 4}.name()); err != nil {
		t.Fatal(err)
	}
	if seen := walk(0); !slices.Equal(seen, []int64{0, 1, -1, 4}) {
		t.Fatalf("without a part, the walk visits %v", seen)
	}
}
