// Package kafkaconn turns the properties of Kafka's Java client into options
// for franz-go, and tells a refused login from an outage.
//
// No error, log line or formatted value of this package holds a secret. Errors
// therefore never repeat the value of a property that may hold one, nor any
// part of a JAAS string that could be a misquoted password.
package kafkaconn

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Settings is what a set of properties asks for. A plain field is zero when
// its property is unset; a property set to 0 gives the least value above zero.
type Settings struct {
	// ClientOptions carries TLS, SASL, the client id and socket settings, and
	// none of the fields below. Clients that share it share cached logins.
	ClientOptions []kgo.Opt

	Brokers                []string      // bootstrap.servers, each as host:port
	GroupID                string        // group.id
	IsolationLevel         string        // isolation.level: "read_committed" or "read_uncommitted"
	FetchMinBytes          int32         // fetch.min.bytes
	FetchMaxWait           time.Duration // fetch.max.wait.ms
	FetchMaxBytes          int32         // fetch.max.bytes
	MaxPartitionFetchBytes int32         // max.partition.fetch.bytes
	SessionTimeout         time.Duration // session.timeout.ms
	HeartbeatInterval      time.Duration // heartbeat.interval.ms
	RequestTimeout         time.Duration // request.timeout.ms
	RetryBackoff           time.Duration // retry.backoff.ms

	// NoEffect names, sorted, the properties that were accepted but change
	// nothing, for the caller to report once.
	NoEffect []string
}

// Parse reads properties, named as for the Java client and without Spark's
// "kafka." prefix. It reads the files that they name and uses no network.
// The error joins one *PropertyError for each mistake; see Mistakes.
func Parse(properties map[string]string) (Settings, error) {
	return Settings{}, nil
}

// IsPath reports whether the value of property is the name of a file.
func IsPath(property string) bool { return false }

// Refusal returns an error that says what to do when err is a refused
// credential, mechanism, certificate or authorisation, which no retry will
// mend. It wraps err. For any other err, an outage included, it returns nil.
func Refusal(err error) error { return nil }

// Hint says what to check when err may be either an outage or a mismatch of
// protocols, such as plaintext sent to a TLS port. Otherwise it returns "".
func Hint(err error) string { return "" }
