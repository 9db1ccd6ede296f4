package job

import (
	"time"

	"github.com/weir/weir/engine/transform"
)

type watermarkStep struct {
	Spec *watermarkSpec `key:"watermark" like:"withWatermark" doc:"Names the event time that later steps with state follow, like Spark's withWatermark."`
}

type watermarkSpec struct {
	Column string        `key:"column,required" like:"eventTime,field" doc:"A TIMESTAMP column."`
	Delay  time.Duration `key:"delay,required,unit" like:"delayThreshold,lateness" doc:"How far a row may be behind the newest times and not be late."`
	idleSpec
}

// idleSpec has the key of the steps whose time can move on without records.
type idleSpec struct {
	IdleTimeout time.Duration `key:"idleTimeout,positive,unit" like:"idleness" doc:"Lets time move on once the step's sources are read to their ends and quiet for this long; off by default."`
}

// traits is zero, since the clock is kept only for a later step that has state.
func (k *watermarkStep) traits() stepTraits { return stepTraits{} }

func (k *watermarkStep) build(*stepContext) transform.Step {
	s := k.Spec
	return transform.Step{Watermark: &transform.Watermark{Column: s.Column, Delay: s.Delay, IdleTimeout: s.IdleTimeout}}
}
