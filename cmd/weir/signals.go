package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

var errAbandoned = errors.New("the batch was abandoned at a second signal; the next run takes it up again")

// echoWindow is how soon a signal counts as a copy of the first. Ctrl-C reaches
// a whole process group, and a wrapper such as timeout passes it on again.
const echoWindow = 100 * time.Millisecond

// An interrupt follows SIGINT and SIGTERM. The first ends stopping, and the
// second abandoning too. A third has its usual effect.
type interrupt struct {
	stopping, abandoning context.Context
	// stop ends stopping without a signal.
	stop func()
}

func (a *app) watchSignals(parent context.Context) interrupt {
	abandoning, abandon := context.WithCancelCause(parent)
	stopping, stop := context.WithCancel(abandoning)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		first := time.Now()
		stop()
		a.log.Info("stopping after the batch in hand; a second signal abandons it")
		for range signals {
			if time.Since(first) >= echoWindow {
				break
			}
		}
		signal.Stop(signals)
		abandon(errAbandoned)
	}()
	return interrupt{stopping, abandoning, stop}
}

func (i interrupt) stopped() bool { return i.stopping.Err() != nil }
