package deltavector

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/storage"
	"github.com/weir/weir/internal/storage/faultfs"
)

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func TestTheProtocolsExampleName(t *testing.T) {
	got := must(Name(&deltalog.DeletionVector{StorageType: "u", PathOrInlineDv: "ab^-aqEH.-t@S}K{vb[*k^"}))(t)
	if got != "ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin" {
		t.Error(got)
	}
}

func TestVectorsComeBackHoweverTheyAreStored(t *testing.T) {
	disk, r := faultfs.New(), rand.New(rand.NewPCG(1, 2))
	table, clone := storage.NewDisk(disk, "/lake/50% of it"), storage.NewDisk(disk, "/lake/clone")
	file, sets := NewFile(), map[*deltalog.DeletionVector]*roaring64.Bitmap{}
	for i := range 12 {
		rows := roaring64.New()
		for range i * i * i * 10 {
			rows.Add(r.Uint64N(100_000))
		}
		rows.AddRange(1<<32-uint64(i), 1<<32+uint64(i))
		sets[must(file.Add(rows))(t)], sets[must(Inline(rows))(t)] = rows, rows
	}
	must(0, file.Save(t.Context(), table))(t)
	for v, want := range sets {
		if !must(Read(t.Context(), table, v))(t).Equals(want) || !must(Read(t.Context(), clone, must(Absolute(table, v))(t)))(t).Equals(want) {
			t.Errorf("the vector of type %s with %d rows came back as another", v.StorageType, v.Cardinality)
		}
	}
}

func TestADamagedVectorIsAnError(t *testing.T) {
	table, file := storage.NewDisk(faultfs.New(), "/table"), NewFile()
	v := must(file.Add(roaring64.BitmapOf(3, 4, 70_000)))(t)
	for at := 1; at < file.Size(); at++ {
		flipped := bytes.Clone(file.data)
		flipped[at] ^= 1
		for _, harmed := range [][]byte{flipped, file.data[:at]} {
			must(0, table.Put(t.Context(), file.Name(), harmed))(t)
			if _, err := Read(t.Context(), table, v); err == nil || !strings.Contains(err.Error(), "is damaged") {
				t.Errorf("at byte %d: %v", at, err)
			}
		}
	}
}

// FuzzBitmap needs no checksum to match, as an inline vector has none.
func FuzzBitmap(f *testing.F) {
	rows := roaring64.BitmapOf(3, 4, 1<<33)
	rows.AddRange(70_000, 70_100)
	f.Add(must(encode(rows))(f), int64(103))
	f.Fuzz(func(t *testing.T, data []byte, cardinality int64) {
		if rows, err := decode(data, cardinality); err == nil && cardinality < 1<<20 && len(rows.ToArray()) != int(cardinality) {
			t.Errorf("it has %d rows", len(rows.ToArray()))
		}
	})
}
