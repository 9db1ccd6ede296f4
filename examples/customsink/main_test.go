package main

import (
	"strings"
	"testing"
)

func TestEachOrderIsCountedOnceAcrossRuns(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	want := `read 1000 new records; totals: map[oar:500 rope:1000]
read 500 new records; totals: map[oar:750 rope:1500]
read 0 new records; totals: map[oar:750 rope:1500]
`
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", out.String(), want)
	}
}
