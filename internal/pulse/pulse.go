// Package pulse lets a call that has nothing to deliver yet tell whoever waits
// for it that it is getting on.
package pulse

import (
	"context"
	"time"
)

type key struct{}

// With returns a context under which [Beat] calls listen, from any goroutine.
func With(ctx context.Context, listen func(quiet time.Duration)) context.Context {
	return context.WithValue(ctx, key{}, listen)
}

// Beat gives a sign of life, after which no other is due for quiet.
func Beat(ctx context.Context, quiet time.Duration) {
	if listen, ok := ctx.Value(key{}).(func(time.Duration)); ok {
		listen(quiet)
	}
}
