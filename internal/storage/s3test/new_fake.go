//go:build !integration

package s3test

import "testing"

// New returns a folder in a fake store. Under the integration build tag the
// store is a real server.
func New(t testing.TB) *Folder {
	t.Helper()
	return Fake(t)
}
