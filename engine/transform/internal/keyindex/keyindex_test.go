package keyindex

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestAnIndexAgreesWithAMapWhateverItsMemory(t *testing.T) {
	for _, memory := range []int64{0, 100 << 10, 64 << 20} {
		r, b, want := rand.New(rand.NewPCG(1, 2)), NewBuilder(memory), map[string][]string{}
		for i := range 20_000 {
			// One key has a bucket of several reads, and a few values outgrow a read or a block.
			key, value := fmt.Sprint(r.IntN(8000)*min(1, i%3)), strings.Repeat("v", r.IntN(30))+fmt.Sprint(i)
			if i%7000 == 1 {
				value = strings.Repeat(value, 30_000)
			} else if i%100 == 0 {
				value = ""
			}
			want[key] = append(want[key], value)
			if err := b.Add([]byte(key), []byte(value)); err != nil {
				t.Fatal(err)
			}
		}
		x, err := b.Finish(t.Context())
		b.Close()
		if err != nil {
			t.Fatal(err)
		}
		if x.InFile() != (memory < 1<<20) || x.Size() > max(memory, 8*(leastBuckets+1)) {
			t.Errorf("with %d bytes it holds %d, in a file: %t", memory, x.Size(), x.InFile())
		}
		var keys Keys
		for i := range 9000 {
			if i%50 != 49 {
				keys.Bytes = fmt.Append(keys.Bytes, i)
			}
			keys.Ends = append(keys.Ends, len(keys.Bytes))
		}
		got, last := make([][]string, len(keys.Ends)), 0
		err = x.NewProbe().Match(&keys, func(key int, value []byte) error {
			if key < last {
				return fmt.Errorf("key %d follows key %d", key, last)
			}
			got[key], last = append(got[key], string(value)), key
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		for i := range got {
			if key := string(keys.at(i)); !slices.Equal(got[i], want[key]) {
				t.Fatalf("with %d bytes, key %q has %d values, want %d in their order", memory, key, len(got[i]), len(want[key]))
			}
		}
		x.Close()
	}
}

func BenchmarkMatch(b *testing.B) {
	const entries = 1 << 20
	for name, memory := range map[string]int64{"in memory": 256 << 20, "in a file": 8 << 20} {
		b.Run(name, func(b *testing.B) {
			builder := NewBuilder(memory)
			defer builder.Close()
			var keys Keys
			for i := range entries {
				if err := builder.Add(fmt.Append(nil, i), make([]byte, 40)); err != nil {
					b.Fatal(err)
				}
				keys.Bytes = fmt.Append(keys.Bytes, rand.IntN(entries))
				keys.Ends = append(keys.Ends, len(keys.Bytes))
			}
			x, err := builder.Finish(b.Context())
			if err != nil {
				b.Fatal(err)
			}
			defer x.Close()
			for probe := x.NewProbe(); b.Loop(); {
				if err := probe.Match(&keys, func(int, []byte) error { return nil }); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*entries), "ns/key")
		})
	}
}
