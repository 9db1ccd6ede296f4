package job

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/job/keys"
	"github.com/weir/weir/source/kafka"
)

// maxAssigned bounds the whole job, since a short range names many partitions.
const maxAssigned = 200_000

func (l *loader) buildInputs() {
	sources, q := l.spec.Sources, &l.job.Query
	if len(sources) == 0 {
		l.Errorf(&l.spec.Sources, "the list is empty; a job needs a source")
	}
	lines := map[string]int{}
	var definitions []sourceDefinition
	var fitting []engine.Input
	for i := range sources {
		s := &sources[i]
		config := l.kafkaConfig(s)
		in := l.input(s, config)
		if line, taken := lines[in.ID]; len(sources) > 1 && !l.Given(&s.ID) {
			l.Errorf(&s.ID, "this key is required when a job has several sources")
		} else if taken {
			l.Errorf(&s.ID, "the source of line %d has this id too", line)
		}
		lines[in.ID] = l.Origin(s).Line
		q.Inputs = append(q.Inputs, in)
		if in.Format != nil && !l.hasTransforms() {
			if _, err := (engine.Query{Inputs: append(slices.Clip(fitting), in)}).Schemas(); err != nil {
				l.Errorf(s, "%v", err)
			} else {
				fitting = append(fitting, in)
			}
		}
		if plan := l.job.formats[i]; plan != nil {
			definitions = append(definitions, l.define(plan, in, config))
		}
	}
	q.Definition, l.job.definitions = definitionText(definitions), definitions
}

func (l *loader) input(s *sourceSpec, config kafka.Config) engine.Input {
	in := engine.Input{
		ID:                     cmp.Or(s.ID, engine.DefaultInputID),
		Extent:                 extent(config),
		MaxOffsetsPerTrigger:   s.MaxOffsetsPerTrigger,
		MinOffsetsPerTrigger:   s.MinOffsetsPerTrigger,
		MaxTriggerDelay:        s.MaxTriggerDelay,
		MinPartitions:          s.MinPartitions,
		MaxRecordsPerPartition: s.MaxRecordsPerPartition,
		TolerateDataLoss:       !s.FailOnDataLoss,
		SkipTombstones:         s.OnTombstone == "skip" || s.OnTombstone == "" && hasSchema(s.Format),
	}
	l.checkName(&s.ID, in.ID)
	l.setBadRecords(s, &in)
	if s.MaxOffsetsPerTrigger > 0 && s.MinOffsetsPerTrigger > s.MaxOffsetsPerTrigger {
		l.Errorf(&s.MinOffsetsPerTrigger, "is above maxOffsetsPerTrigger; lower it")
	}
	groupID := ""
	if source, err := kafka.New(config); err != nil {
		l.reportKafka(s, err)
	} else {
		l.closeLater(source)
		in.Source, groupID = source, source.GroupID()
	}
	plan := l.format(s, config, groupID)
	if plan != nil && plan.isComplete() {
		in.Format = plan.outline
	}
	l.job.formats = append(l.job.formats, plan)
	return in
}

func (l *loader) kafkaConfig(s *sourceSpec) kafka.Config {
	q := &l.job.Query
	c := kafka.Config{
		Subscribe: s.Subscribe, SubscribePattern: s.SubscribePattern, AwaitTopics: !q.Trigger.Bounded(),
		TimestampStrategy: s.TimestampStrategy,

		JobName: q.Name, GroupID: s.GroupID, GroupIDPrefix: s.GroupIDPrefix, GroupMode: s.GroupMode,
		CommitInterval: s.CommitInterval, CommitSync: s.CommitSync,
		HeartbeatInterval: s.HeartbeatInterval, SessionTimeout: s.SessionTimeout,

		RetryDelay: s.RetryDelay, FetchMinBytes: int(s.FetchMinBytes), FetchMaxWait: s.FetchMaxWait,
		IsolationLevel: s.IsolationLevel,
		Memory:         q.MemoryLimit / 4 / int64(q.Workers),
		Logger:         l.Logger,
	}
	if l.Given(&s.ConnectionRetries) && (s.ConnectionRetries != -1 || !l.Impatient) {
		c.ConnectionRetries = &s.ConnectionRetries
	}
	// Neither a glance nor a backfill may move the offsets of a group that a
	// stream relies on, as that of a job with the same name would.
	backfill := q.Trigger == engine.Batch() && len(l.given(&s.GroupID, &s.GroupIDPrefix)) == 0
	if (backfill || l.isGlance()) && !l.Given(&s.GroupMode) {
		c.GroupMode = "off"
	}
	if s.GroupMode == balanceMode && len(l.spec.Sources) > 1 {
		c.JobName += "-" + s.ID // each source has a group of its own
	}
	l.setCluster(s, &c)
	l.setTopics(s, &c)
	l.setPositions(s, &c)
	return c
}

func (l *loader) setCluster(s *sourceSpec, c *kafka.Config) {
	c.Brokers, c.Properties = s.Brokers, map[string]string{}
	if l.exclusive(&s.Connection, &s.Brokers) && l.Given(&s.Connection) {
		if cluster := l.connection(&s.Connection, kafkaConnection); cluster != nil {
			c.Brokers = cluster.spec.Brokers
			maps.Copy(c.Properties, cluster.properties)
		}
	}
	own := l.properties(s.Kafka)
	maps.Copy(c.Properties, own)
	if _, set := own[bootstrapServers]; set && len(c.Brokers) > 0 {
		l.Errorf(l.property(s.Kafka, bootstrapServers), "brokers are given too; keep one")
	}
}

func (l *loader) setTopics(s *sourceSpec, c *kafka.Config) {
	if !l.exactlyOne(s, "subscribe, subscribePattern or assign", &s.Subscribe, &s.SubscribePattern, &s.Assign) {
		return
	}
	l.onlyWith(&s.PatternMatch, l.Given(&s.SubscribePattern), "subscribePattern")
	if l.Given(&s.SubscribePattern) {
		c.PatternMatch = s.PatternMatch
	}
	if !l.Given(&s.Assign) {
		return
	}
	var err error
	if l.assigned <= maxAssigned {
		c.Assign, err = kafka.ParseAssign(string(s.Assign))
	}
	if l.assigned += len(c.Assign); err != nil {
		l.Errorf(&s.Assign, "%v", err)
	} else if l.assigned > maxAssigned {
		l.Errorf(&s.Assign, "the job names more than the limit of %d partitions; use subscribe to read whole topics", maxAssigned)
	}
}

// property points to the value of a kafka.* key, or is nil.
func (l *loader) property(entries keys.Map[string], name string) any {
	for i, entry := range entries {
		if propertyName(entry.Name) == name {
			return &entries[i].Value
		}
	}
	return nil
}

// reportKafka puts each of the source's errors on the line of its key. An error
// that follows from a mistake already reported is dropped.
func (l *loader) reportKafka(s *sourceSpec, err error) {
	for _, cause := range causes(err) {
		e, ok := errors.AsType[*kafka.ConfigError](cause)
		if !ok {
			l.reportAll(s, cause)
			continue
		}
		if field := l.kafkaField(s, e.Key); l.Given(field) {
			l.Errorf(field, "%v", e.Err)
		} else if l.Sound(keys.Fields(s)...) && l.Sound(s) && l.connectionSound(s) {
			l.Report(l.Origin(s).Position, "%v", e)
		}
	}
}

func (l *loader) connectionSound(s *sourceSpec) bool {
	c := l.connections[s.Connection]
	return !l.Given(&s.Connection) || c != nil && c.sound
}

// kafkaField finds what set a key or a property: in the source, or else in its connection.
func (l *loader) kafkaField(s *sourceSpec, key string) any {
	name, isProperty := strings.CutPrefix(key, "kafka.")
	field := keys.Field(s, key)
	if isProperty {
		field = l.property(s.Kafka, name)
	}
	c := l.connections[s.Connection]
	switch {
	case l.Given(field) || c == nil || !c.sound:
		return field
	case !isProperty:
		return keys.Field(c.spec, key)
	case l.property(c.spec.Kafka, name) != nil:
		return l.property(c.spec.Kafka, name)
	}
	for _, short := range l.given(keys.Fields(&c.spec.loginSpec)...) {
		if *short.(*string) == c.properties[name] {
			return short
		}
	}
	return nil
}
