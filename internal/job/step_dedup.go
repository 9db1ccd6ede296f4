package job

import (
	"time"

	"github.com/weir/weir/engine/transform"
)

type dedupStep struct {
	Spec *dedupSpec `key:"dedup" like:"deduplicate,deduplication,dropDuplicates,distinct" doc:"Drops repeats of a key."`
}

type dedupSpec struct {
	Key       []string      `key:"key,required,sql" like:"keys,by,on,idField" doc:"The columns or expressions that make rows repeats of each other."`
	EventTime string        `key:"eventTime,sql" doc:"A column or expression with a row's time; by default the watermark's column, or else its record's timestamp."`
	Within    time.Duration `key:"within,positive" like:"window,timeWindow" doc:"The furthest apart in time that two rows of one key are repeats; by default keys are kept for ever."`
	windowSpec
}

func (k *dedupStep) traits() stepTraits { return k.Spec.traits() }

func (k *dedupStep) build(c *stepContext) transform.Step {
	s := k.Spec
	return transform.Step{Dedup: &transform.Dedup{
		Key: c.expressions(&s.Key), EventTime: c.expression(&s.EventTime), Window: c.window(s.Within, &s.windowSpec),
	}}
}
