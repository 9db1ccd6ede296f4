package job

import (
	"slices"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/redact"
)

// discreetSteps are transforms whose faults show no secret.
type discreetSteps struct {
	flow.Transforms
	secrets redact.Secrets
}

func (s discreetSteps) WithSinks(sinks []flow.Sink) flow.Transforms {
	return discreetSteps{s.Transforms.WithSinks(sinks), s.secrets}
}

func (s discreetSteps) Compile(inputs []flow.Input, sinks int, past flow.History) (flow.Plan, error) {
	plan, err := s.Transforms.Compile(inputs, sinks, past)
	if err != nil {
		return nil, err
	}
	return discreetPlan{plan, s.secrets}, nil
}

type discreetPlan struct {
	flow.Plan
	secrets redact.Secrets
}

// Redact serves the engine, which shows an aggregated row that is bad.
func (p discreetPlan) Redact(text string) string { return p.secrets.Text(text) }

func (p discreetPlan) Begin(b flow.Batch) (flow.Attempt, error) {
	b.Workers = slices.Clone(b.Workers)
	for i, w := range b.Workers {
		b.Workers[i] = discreetWorker{w, p.secrets}
	}
	return p.Plan.Begin(b)
}

type discreetWorker struct {
	flow.Worker
	secrets redact.Secrets
}

func (w discreetWorker) Reject(rows flow.Rows, row int, f flow.Fault) error {
	f.Reason = w.secrets.Text(f.Reason)
	return w.Worker.Reject(rows, row, f)
}

// unreadSecret stands in for the text of a secret file that is not to be read.
func unreadSecret(string) (string, error) { return "secret", nil }
