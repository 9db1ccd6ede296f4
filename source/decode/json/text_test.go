//go:build unix

package json

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// The padded record is placed right before a page that faults when touched.
func TestNoReadPassesThePadding(t *testing.T) {
	page := os.Getpagesize()
	region, err := unix.Mmap(-1, 0, 2*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(region) })
	if err := unix.Mprotect(region[page:], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	d := decoderFor(t, everyType)
	for size := range len(everyValue) + 1 {
		d.padded = region[page-size-padding : page : page]
		d.marks = make(marks, markBytes(size))
		_, rejects := decode(t, d, chunkOf(everyValue[:size]))
		if whole := size == len(everyValue); whole != (len(rejects) == 0) {
			t.Errorf("%q: rejects %v", everyValue[:size], rejects)
		}
		if &d.padded[len(d.padded)-1] != &region[page-1] {
			t.Fatal("the decoder did not use the guarded buffer")
		}
	}
}
