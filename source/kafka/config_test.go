package kafka_test

import (
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weir/weir/source"
	"github.com/weir/weir/source/kafka"
)

// valid names a broker that is never contacted.
func valid() kafka.Config {
	return kafka.Config{Brokers: []string{"broker.invalid:9092"}, Subscribe: []string{"orders"}, Start: kafka.Earliest()}
}

func TestEachMistakeNamesItsKey(t *testing.T) {
	type config = kafka.Config
	offset := func(n int64) kafka.Position { return kafka.AtOffsets(source.Offsets{at("orders", 0): n}) }
	second := func(n int64) kafka.Position { return kafka.AtTime(time.Unix(n, 0)) }
	pattern := func(text string) func(*config) {
		return func(c *config) { c.Subscribe, c.SubscribePattern = nil, text }
	}
	for _, tc := range []struct {
		key, want string
		spoil     func(*config)
	}{
		{"brokers", "no broker", func(c *config) { c.Brokers = []string{" "} }},
		{"brokers", "host:port", func(c *config) { c.Brokers = []string{"broker.invalid:port"} }},
		{"kafka.no.such.thing", "", func(c *config) { c.Properties = map[string]string{"no.such.thing": "1"} }},
		{"subscribe", "no topic", func(c *config) { c.Subscribe = []string{" , "} }},
		{"subscribe", "use subscribePattern", func(c *config) { c.Subscribe = []string{"orders-*"} }},
		{"subscribe", "not a topic's name", func(c *config) { c.Subscribe = []string{"orders returns"} }},
		{"subscribePattern", "subscribe is set too", func(c *config) { c.SubscribePattern = "a" }},
		{"subscribePattern", "did you mean .*-eu?", pattern("*-eu")},
		{"subscribePattern", "not a regular expression", pattern("a)(b")},
		{"subscribePattern", "class inside a class", pattern("[a-z&&[^x]]+")},
		{"subscribePattern", "longer than", pattern(strings.Repeat("a", 1<<20))},
		{"patternMatch", "not full or search", func(c *config) { c.PatternMatch = "glob" }},
		{"assign", "negative", func(c *config) { c.Subscribe, c.Assign = nil, []source.Partition{at("orders", -1)} }},
		{"startingOffsets", "no start", func(c *config) { c.Start = kafka.Position{} }},
		{"startingOffsets", "needs a groupId", func(c *config) { c.Start = kafka.Group() }},
		{"startingOffsets", "-3 is not an offset", func(c *config) { c.Start = offset(-3) }},
		{"startingOffsets", "the start, 5, is after the end, 4", func(c *config) { c.Start, c.End = offset(5), offset(4) }},
		{"startingTimestamp", "after the end", func(c *config) { c.Start, c.End = second(5), second(4) }},
		{"endingTimestamp", "before 1970", func(c *config) { c.End = second(-1) }},
		{"endingOffsets", "-2 (earliest) is not an end", func(c *config) { c.End = offset(-2) }},
		{"endingOffsets", "earliest is not an end", func(c *config) { c.End = kafka.Earliest() }},
		{"fallbackOffsets", "only to startingOffsets: group", func(c *config) { c.Fallback = kafka.Latest() }},
		{"fallbackOffsets", "its own fallback", func(c *config) { c.GroupID, c.Start, c.Fallback = "g", kafka.Group(), kafka.Group() }},
		{"startingOffsetsByTimestampStrategy", "not error or latest", func(c *config) { c.TimestampStrategy = "earliest" }},
		{"groupId", "longer than", func(c *config) { c.GroupID = strings.Repeat("g", 40_000) }},
		{"groupMode", "not mirror or balance or off", func(c *config) { c.GroupMode = "join" }},
		{"commitInterval", "negative", func(c *config) { c.CommitInterval = -1 }},
		{"heartbeatInterval", "sessionTimeout (45s); use 15s or less", func(c *config) { c.HeartbeatInterval = 16 * time.Second }},
		{"heartbeatInterval", "sessionTimeout (6s)", func(c *config) { c.HeartbeatInterval, c.SessionTimeout = 2001*time.Millisecond, 6*time.Second }},
		{"kafka.heartbeat.interval.ms", "sessionTimeout (9s)", func(c *config) {
			c.Properties = map[string]string{"heartbeat.interval.ms": "4000", "session.timeout.ms": "9000"}
		}},
		{"connectionRetries", "-2 is not", func(c *config) { c.ConnectionRetries = new(-2) }},
		{"retryDelay", "negative", func(c *config) { c.RetryDelay = -1 }},
		{"fetchMinBytes", "between", func(c *config) { c.FetchMinBytes = -1 }},
		{"fetchMaxWait", "more than", func(c *config) { c.FetchMaxWait = time.Hour }},
		{"isolationLevel", "not read_committed or", func(c *config) { c.IsolationLevel = "serializable" }},
		{"memoryLimit", "negative", func(c *config) { c.Memory = -1 }},
	} {
		cfg := valid()
		tc.spoil(&cfg)
		_, err := kafka.New(cfg)
		wantKey(t, err, tc.key, tc.want)
	}
}

func TestMistakesAreReportedTogether(t *testing.T) {
	_, err := kafka.New(kafka.Config{GroupMode: "?"})
	wantError(t, err, "brokers: ", "subscribe: ", "startingOffsets: ", "groupMode: ")
}

func TestNewStartsNothing(t *testing.T) {
	running := goleak.IgnoreCurrent()
	cfg := valid()
	cfg.JobName, cfg.HeartbeatInterval, cfg.SessionTimeout = "job", 2*time.Second, 6*time.Second
	ok(ok(kafka.New(cfg))(t).NewReader(t.Context()))(t)
	goleak.VerifyNone(t, running)
}

func TestGroupIDOutranksThePropertyThePrefixAndTheName(t *testing.T) {
	cfg := valid()
	for _, step := range []struct {
		want string
		set  func()
	}{
		{"", func() {}},
		{"weir-orders", func() { cfg.JobName = "orders" }},
		{"etl-orders", func() { cfg.GroupIDPrefix = "etl" }},
		{"legacy", func() { cfg.Properties = map[string]string{"group.id": "legacy"} }},
		{"chosen", func() { cfg.GroupID = "chosen" }},
	} {
		step.set()
		if got := ok(kafka.New(cfg))(t).GroupID(); got != step.want {
			t.Errorf("got %q, want %q", got, step.want)
		}
	}
}
