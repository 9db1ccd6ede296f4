package state

import (
	"context"
	"fmt"
)

// A fuse turns the failures that Pebble does not return into errors. When a
// write to its log or manifest fails, Pebble panics or calls its logger's
// Fatalf, on any goroutine and with its locks held. The database is then left
// as it is, as after a crash.
type fuse struct {
	blown context.Context
	blow  func(error)
}

func newFuse() *fuse {
	blown, blow := context.WithCancelCause(context.Background())
	return &fuse{blown, blow}
}

func (*fuse) Infof(string, ...any)  {}
func (*fuse) Errorf(string, ...any) {}

// Fatalf must not return.
func (f *fuse) Fatalf(format string, args ...any) {
	f.blow(fmt.Errorf(format, args...))
	select {}
}

// diskFull keeps the error from Pebble, which could panic on it.
func (f *fuse) diskFull() { f.Fatalf("the disk is full; free some of it, and run the job again") }

// guard makes a call that may write, and gives it up if the fuse blows.
func (s *store) guard(call func() error) error {
	done := make(chan error, 1)
	if s.blown.Err() == nil {
		go func() { done <- call() }()
	}
	select {
	case err := <-done:
		return s.fail(err)
	case <-s.blown.Done():
		return s.fail(context.Cause(s.blown))
	}
}
