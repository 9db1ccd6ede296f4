package kafka

import (
	"log/slog"
	"time"

	"github.com/weir/weir/source"
)

// Config describes a [Source]. Fields carry the names of the job file's keys,
// and a zero value means the default. Words match in any letter case.
type Config struct {
	// Brokers are host:port addresses; an entry may list several with commas.
	// Without any, the property bootstrap.servers is used.
	Brokers []string
	// Properties have the Java client's names, without the prefix "kafka.".
	// A field of Config overrides the property that means the same.
	Properties map[string]string

	// Subscribe lists topics; an entry may list several with commas.
	// Exactly one of Subscribe, SubscribePattern and Assign is set.
	Subscribe []string
	// SubscribePattern is a Java regular expression over topic names.
	SubscribePattern string
	// PatternMatch is "full" (the default) or "search", which like Spark
	// accepts a match anywhere in a name.
	PatternMatch string
	// AwaitTopics makes a pattern that matches nothing a warning, as suits
	// a stream. Otherwise it is an error from [Source.Start].
	AwaitTopics bool
	// Assign lists single partitions.
	Assign []source.Partition

	// Start is where a job without history begins. It is required.
	Start Position
	// Fallback is the start of a partition for which a [Group] start finds no
	// offset. If it is unset, that is the earliest offset, but a group that
	// has no offset for any partition is an error.
	Fallback Position
	// TimestampStrategy says what a starting time after a partition's last
	// record means: "error" (the default) or "latest".
	TimestampStrategy string
	// End is the exclusive end of a bounded run; by default [Latest].
	End Position

	// JobName gives the consumer group its name, "weir-" + JobName.
	// With no name, prefix or id there is no group.
	JobName string
	// GroupIDPrefix replaces "weir" in the group's name.
	GroupIDPrefix string
	// GroupID replaces the group's whole name.
	GroupID string
	// GroupMode is "mirror" (the default), "balance" or "off".
	GroupMode string
	// CommitInterval is the time between commits to the group; by default 5 s.
	CommitInterval time.Duration
	// CommitSync commits in each call of [Source.Mirror] instead.
	CommitSync bool
	// HeartbeatInterval may be at most a third of SessionTimeout, which is 45 s
	// by default. They take effect with "balance": a mirror never joins its group.
	HeartbeatInterval, SessionTimeout time.Duration

	// ConnectionRetries is how often a failed request is tried again: -1 for
	// ever, 0 never. If it is nil, that is 3 times until a broker has first
	// answered, and 120 times from then on.
	ConnectionRetries *int
	// RetryDelay is the wait before each retry; by default 1 s.
	RetryDelay time.Duration
	// FetchMinBytes is how much a broker gathers before it answers; by default 1.
	FetchMinBytes int
	// FetchMaxWait limits the wait for FetchMinBytes; by default 500 ms.
	FetchMaxWait time.Duration
	// IsolationLevel is "read_committed" (the default) or "read_uncommitted".
	IsolationLevel string

	// Memory is each reader's budget for buffers, in bytes; by default 32 MiB.
	Memory int64
	// Logger receives waits and warnings; by default [slog.Default].
	Logger *slog.Logger
}

// A ConfigError is a setting that is wrong in itself or does not fit the
// cluster. [New] reports all that it finds, joined by [errors.Join].
type ConfigError struct {
	// Key is the job file's key, such as "startingOffsets" or "kafka.group.id".
	Key string
	Err error
}

func (e *ConfigError) Error() string { return e.Key + ": " + e.Err.Error() }

func (e *ConfigError) Unwrap() error { return e.Err }
