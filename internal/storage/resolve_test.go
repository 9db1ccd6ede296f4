package storage

import (
	"strings"
	"testing"
)

// Resolve does no I/O, so no store here is ever reached.
func TestResolveStaysOnOneDiskOrInOneBucket(t *testing.T) {
	const refused = "only within one disk or bucket"
	for _, c := range []struct{ from, location, want string }{
		{"/lake/t", "p=a:b/f", "/lake/t/p=a:b/f"},
		{"/lake/t", "../other/f", "/lake/other/f"},
		{"/lake/t", "/other/f", "/other/f"},
		{"/lake/t", "file:/other/f", "/other/f"},
		{"/lake/t", "file:///other/f", "/other/f"},
		{"/lake/t", "file://host/other/f", refused},
		{"/lake/t", "s3://key:secret@lake/f", "at s3://lake, and"},
		{"s3://lake/t", "s3a://lake/other/f", "s3://lake/other/f"},
		{"s3://lake/t", "../other/f", "s3://lake/other/f"},
		{"s3://lake/t", "s3://pond/f", refused},
		{"s3://lake/t", "file:/other/f", refused},
	} {
		from, err := New(c.from, Config{})
		if err != nil {
			t.Fatal(err)
		}
		store, name, err := Resolve(from, c.location)
		if err == nil && store.Path(name) != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %q, %v", c, name, err)
		}
	}
}
