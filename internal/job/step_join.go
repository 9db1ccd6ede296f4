package job

import (
	"time"

	"github.com/weir/weir/engine/transform"
)

type joinStep struct {
	Spec *joinSpec `key:"join" doc:"Pairs the rows of two sources."`
}

type joinSpec struct {
	Left      string        `key:"left,required" doc:"A source's id."`
	Right     string        `key:"right,required" doc:"Another source's id."`
	On        []string      `key:"on,required,sql" like:"key,keys,using" doc:"The keys: each a column of both sides, or left_name = right_name."`
	Type      string        `key:"type" enum:"inner,left" default:"inner" like:"how,joinType" doc:"With left, a left row without a partner is kept, with nulls."`
	Match     string        `key:"match" enum:"all,latest" default:"all" doc:"Every pair, or for each left row only the newest right row that is not after it."`
	EventTime []string      `key:"eventTime,sql" doc:"A column or expression with a row's time, or the left's and the right's; by default the watermark's column, or else its record's timestamp."`
	Within    time.Duration `key:"within,required,positive" like:"window,timeWindow" doc:"The furthest apart in time that two rows of one key still meet."`
	windowSpec
	idleSpec
}

func (k *joinStep) traits() stepTraits {
	t := k.Spec.traits()
	t.joins = &joinedSources{k.Spec.Left, k.Spec.Right}
	return t
}

func (k *joinStep) build(c *stepContext) transform.Step {
	s := k.Spec
	return transform.Step{Join: &transform.Join{
		Left: s.Left, Right: s.Right, On: c.expressions(&s.On), EventTime: c.expressions(&s.EventTime),
		Outer: s.Type == "left", Latest: s.Match == "latest", IdleTimeout: s.IdleTimeout, Window: c.window(s.Within, &s.windowSpec),
	}}
}
