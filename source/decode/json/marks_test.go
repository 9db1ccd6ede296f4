package json

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestMarksFindWhatWordsFind(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	d := decoderFor(t, "a INT")
	for round := range 6000 {
		value := bytes.Repeat([]byte{'a'}, vectorBytes+r.IntN(300))
		for range r.IntN(6) {
			value[r.IntN(len(value))] = byte(round)
		}
		text := d.load(value)
		if !bytes.Equal(d.padded, append(value, make([]byte, padding)...)) || d.marked != canMark {
			t.Fatalf("%q was loaded as %q", value, d.padded)
		}
		for i := 0; d.marked && i <= len(value); i++ {
			if got, want := d.marks.plain(i), text.plain(i); got != want {
				t.Fatalf("%q from %d: the marks give %d, the words %d", value, i, got, want)
			}
		}
	}
}

func TestEqualsReferenceWithoutVectors(t *testing.T) {
	defer func(was bool) { canMark = was }(canMark)
	canMark = false
	TestEqualsReferenceOnRandomSchemasAndValues(t)
	TestEqualsReferenceOnTheWorkloads(t)
}

// Numbers that end within a word are read apart from the others.
func TestEqualsReferenceOnNumbersOfAboutAWord(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for _, kind := range []string{"SMALLINT", "INT", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL(9,3)"} {
		c := generate(r, 4000, func(r *rand.Rand) string {
			number := make([]byte, 1+r.IntN(11))
			for i := range number {
				number[i] = pick(r, []byte("00012345678901234567890123456789")...)
			}
			for range r.IntN(3) {
				number[r.IntN(len(number))] = pick(r, []byte("......--eE+/: \xff")...)
			}
			return fmt.Sprintf(`{"a":%s}`, number)
		})
		if good := checkAgainstReference(t, decoderFor(t, "a "+kind), c); good < 400 {
			t.Errorf("%s: only %d good records", kind, good)
		}
	}
}
