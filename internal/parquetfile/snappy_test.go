package parquetfile

import (
	"bytes"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/klauspost/compress/snappy"

	"github.com/weir/weir/internal/parquetfile/arrowtest"
)

func TestIntegerPagesAreStrictSnappy(t *testing.T) {
	for seed := range uint64(2000) {
		r := arrowtest.New(seed)
		integers, base, shift := make([]uint64, r.IntN(700)), r.Uint64(), r.IntN(65)
		for i := range integers {
			integers[i] = arrowtest.OneOf(r, base, base, 0) + r.Uint64()>>shift
		}
		raw := append(bytes.Repeat([]byte{7}, r.IntN(10)), cast[byte](integers)...)
		if got, err := snappy.DecodeStrict(nil, snappyIntegers(new(scratch), raw, integers)); err != nil || !bytes.Equal(got, raw) {
			t.Fatalf("seed %d: other bytes came back (error %v)", seed, err)
		}
	}
}

func TestShortcutsEndWhenTheDataStartsToCompress(t *testing.T) {
	const noisy, steady = 10_000, 60_000
	for _, bits := range []int{20, 64} {
		r := arrowtest.New(1)
		rec := oneColumn(arrow.PrimitiveTypes.Int64, func(b *array.Int64Builder) {
			for i := range noisy {
				if i%3000 < 1000 && i > 3000 {
					b.AppendNull() // whole pages of them
				} else {
					b.Append(int64(r.Uint64() >> (64 - bits)))
				}
			}
			b.AppendValues(make([]int64, steady), nil)
		})
		if size := len(roundTrip(t, rec.Schema(), Options{PageBytes: 800}, rec)); size > 8*noisy+steady {
			t.Errorf("%d random bits: the file has %d bytes", bits, size)
		}
	}
}
