package job

import (
	"time"

	"github.com/weir/weir/engine/transform"
)

// windowSpec has the keys of the steps that match rows in time.
type windowSpec struct {
	Lateness time.Duration `key:"lateness" like:"watermark,allowedLateness" doc:"How far a row may be behind the watermark and not be late; by default equal to within, or zero after a watermark step."`
	OnLate   string        `key:"onLate" enum:"pass,deadLetter" default:"pass" doc:"What happens to a late row. It is counted either way."`
}

func (s *windowSpec) traits() stepTraits {
	return stepTraits{stateful: true, deadLetters: s.OnLate != "pass"}
}

func (c *stepContext) window(within time.Duration, s *windowSpec) transform.Window {
	w := transform.Window{Within: within, DeadLetterLate: s.OnLate == "deadLetter"}
	if c.Given(&s.Lateness) {
		w.Lateness = &s.Lateness
	}
	if w.DeadLetterLate && c.lacksDeadLetter {
		c.Errorf(&s.OnLate, "deadLetter needs a sink for the late rows; add one to the job, such as deadLetter: {parquet: {path: late}}")
	}
	return w
}
