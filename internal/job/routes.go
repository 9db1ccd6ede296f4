package job

import (
	"slices"
	"strings"

	"github.com/weir/weir/sink"
)

// routes answers the questions that span the lists of a job file: which sources'
// rows reach which sink, and what they meet on the way. It builds nothing.
type routes struct {
	*reader
	spec *jobSpec
}

// isBalanced reports whether the job shares its partitions among workers.
func (r routes) isBalanced() bool {
	return slices.ContainsFunc(r.spec.Sources, func(s sourceSpec) bool { return s.GroupMode == balanceMode })
}

// lastingSinks counts the sinks that keep their rows.
func (r routes) lastingSinks() (n int) {
	for i := range r.spec.Sinks {
		if !r.spec.Sinks[i].traits(r.reader).ephemeral {
			n++
		}
	}
	return n
}

// isGlance reports whether the job only looks at a topic. As in Spark, it needs
// no checkpoint and starts afresh each time.
func (r routes) isGlance() bool {
	letters := r.spec.DeadLetter
	return r.lastingSinks() == 0 && (letters == nil || letters.traits(r.reader).ephemeral) && !r.Given(&r.spec.Checkpoint)
}

// hasSteps reports whether any rows are changed or routed on their way to a sink.
func (r routes) hasSteps() bool {
	for i := range r.spec.Sinks {
		if s := &r.spec.Sinks[i]; len(s.From)+len(s.Transforms) > 0 || s.OutputMode == string(sink.Complete) || r.deletes(s) {
			return true
		}
	}
	return len(r.spec.Transforms) > 0
}

// steps lists the job's steps, and then each sink's own.
func (r routes) steps() (all []*stepSpec) {
	lists := [][]stepSpec{r.spec.Transforms}
	for i := range r.spec.Sinks {
		lists = append(lists, r.spec.Sinks[i].Transforms)
	}
	for _, list := range lists {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// lacksDeadLetter reports whether the job is known to have no dead-letter sink.
func (r routes) lacksDeadLetter() bool {
	return r.spec.DeadLetter == nil && r.Sound(&r.spec.DeadLetter)
}

// makesDeadLetters reports whether a source or a step may need the dead-letter sink.
func (r routes) makesDeadLetters() bool {
	for i := range r.spec.Sources {
		if policy := &r.spec.Sources[i].OnBadRecord; *policy == "deadLetter" || !r.Sound(policy) {
			return true
		}
	}
	makes := func(s *stepSpec) bool {
		t := s.traits(r.reader)
		return t.deadLetters || t.aggregates
	}
	return !r.Sound(&r.spec.Sources, &r.spec.Transforms) || slices.ContainsFunc(r.steps(), makes)
}

// leaders maps each source's id, in lower case, to that of the source that its
// rows belong to after the joins among some steps: the leftmost.
func (r routes) leaders(steps []stepSpec) map[string]string {
	leaders := map[string]string{}
	for _, s := range r.spec.Sources {
		leaders[strings.ToLower(s.ID)] = strings.ToLower(s.ID)
	}
	for _, step := range steps {
		join := step.traits(r.reader).joins
		if join == nil {
			continue
		}
		left, right := leaders[strings.ToLower(join.left)], leaders[strings.ToLower(join.right)]
		for id, leader := range leaders {
			if leader == right && left != "" {
				leaders[id] = left
			}
		}
	}
	return leaders
}

// feeders lists the sources whose rows a sink gets, and those that are joined
// to them as right sides.
func (r routes) feeders(s *sinkSpec) (main, joined []*sourceSpec) {
	if s == r.spec.DeadLetter {
		return nil, nil
	}
	leaders := r.leaders(slices.Concat(r.spec.Transforms, s.Transforms))
	for i := range r.spec.Sources {
		source := &r.spec.Sources[i]
		leader := leaders[strings.ToLower(source.ID)]
		named := func(id string) bool { return leaders[strings.ToLower(id)] == leader }
		switch {
		case len(s.From) > 0 && source.ID != "" && !slices.ContainsFunc(s.From, named):
		case slices.ContainsFunc(s.Transforms, func(step stepSpec) bool { return r.passesOver(&step, named) }):
		case leader == strings.ToLower(source.ID):
			main = append(main, source)
		default:
			joined = append(joined, source)
		}
	}
	return main, joined
}

// feeds reports whether a sink gets columns of a source for which something holds.
func (r routes) feeds(s *sinkSpec, holds func(*sourceSpec) bool) bool {
	return slices.ContainsFunc(slices.Concat(r.feeders(s)), holds)
}

// deletes reports whether a sink has a deleteWhen, be it the default one.
func (r routes) deletes(s *sinkSpec) bool {
	u := s.traits(r.reader).upsert
	if !u.isOn() || s == r.spec.DeadLetter {
		return false
	}
	main, _ := r.feeders(s)
	sendsDeletes := func(source *sourceSpec) bool { return source.hasDeletes() && !r.aggregates(s, source) }
	return *u.deleteWhen != "" || slices.ContainsFunc(main, sendsDeletes)
}

// passesOver reports whether a step takes a source's rows and is a query that does not read them.
// named tells the ids that stand for that source.
func (r routes) passesOver(step *stepSpec, named func(id string) bool) bool {
	reads := step.traits(r.reader).reads
	return (len(step.From) == 0 || slices.ContainsFunc(step.From, named)) && reads != nil && !slices.ContainsFunc(reads, named)
}

// aggregates reports whether a source's rows reach a sink only as groups.
func (r routes) aggregates(s *sinkSpec, source *sourceSpec) bool {
	named := func(id string) bool { return strings.EqualFold(id, source.ID) }
	return slices.ContainsFunc(slices.Concat(r.spec.Transforms, s.Transforms), func(step stepSpec) bool {
		takes := len(step.From) == 0 || slices.ContainsFunc(step.From, named)
		return step.traits(r.reader).aggregates && takes && !r.passesOver(&step, named)
	})
}

// addsColumns reports whether a sink of the source's rows is to gain columns.
func (r routes) addsColumns(from *sourceSpec) bool {
	for i := range r.spec.Sinks {
		s := &r.spec.Sinks[i]
		if s.traits(r.reader).addsColumns && slices.Contains(slices.Concat(r.feeders(s)), from) {
			return true
		}
	}
	return false
}
