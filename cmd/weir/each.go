package main

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/weir/weir/internal/job"
	"github.com/weir/weir/internal/job/document"
	"github.com/weir/weir/internal/job/params"
)

// each runs the job once for each line of the input, and stops at the first failure.
func (r runner) each(file *job.File, o job.Options, path string) error {
	if path == "-" {
		return r.runLines(file, o, params.Lines("stdin", os.Stdin))
	}
	input, err := os.Open(path)
	if err != nil {
		return usageErrorf("--each: %w", err)
	}
	defer func() { _ = input.Close() }()
	if info, err := input.Stat(); err == nil && info.Mode().IsRegular() {
		// A mistake in the last line should not be found after the others have run.
		if err := r.eachLine(file, o, params.Lines(path, input), checkLine); err != nil {
			return err
		}
		if _, err := input.Seek(0, io.SeekStart); err != nil {
			return fmt.Errorf("--each: %w", err)
		}
	}
	return r.runLines(file, o, params.Lines(path, input))
}

func (r runner) runLines(file *job.File, o job.Options, lines iter.Seq2[params.Line, error]) error {
	ran := false
	err := r.eachLine(file, o, lines, func(file *job.File, o job.Options, at document.Position) error {
		ran = true
		return r.runLine(file, o, at)
	})
	if err == nil && !ran && !r.stopped() {
		r.log.Warn("the input of --each has no line, so the job did not run")
	}
	return err
}

func (r runner) eachLine(file *job.File, o job.Options, lines iter.Seq2[params.Line, error], do func(*job.File, job.Options, document.Position) error) error {
	for line, err := range untilDone(r.stopping.Done(), lines) {
		if err != nil || r.stopped() {
			return err
		}
		o.Params.Line, o.Line = line.Fields, line.Text
		if err := do(file, o, line.Position); err != nil {
			return fmt.Errorf("%s: this line failed, and no later one was run:\n%w", line.Position, err)
		}
	}
	return nil
}

var errEndless = usageErrorf("--each needs a job that ends; set trigger to availableNow, once or batch, or add stopWhen")

func checkLine(file *job.File, o job.Options, _ document.Position) error {
	j, err := file.Load(o)
	if err != nil {
		return err
	}
	if j.Endless {
		err = errEndless
	}
	return errors.Join(err, j.Close())
}

func (r runner) runLine(file *job.File, o job.Options, at document.Position) error {
	return r.withJob(file, o, func(j *job.Job) error {
		if j.Endless {
			return errEndless
		}
		r.log.Info("running the job for a line", "line", at.String())
		return r.runAndSummarize(j)
	})
}

// untilDone ends a sequence once done is closed, even while it waits for input.
func untilDone(done <-chan struct{}, lines iter.Seq2[params.Line, error]) iter.Seq2[params.Line, error] {
	return func(yield func(params.Line, error) bool) {
		type result struct {
			line params.Line
			err  error
		}
		results, left := make(chan result), make(chan struct{})
		defer close(left)
		go func() {
			defer close(results)
			for line, err := range lines {
				select {
				case results <- result{line, err}:
				case <-left:
					return
				}
			}
		}()
		for {
			select {
			case r, more := <-results:
				if !more || !yield(r.line, r.err) {
					return
				}
			case <-done:
				return
			}
		}
	}
}
