package cluster

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestBrokersSeeTheClientAsWeirUnlessItIsNamed(t *testing.T) {
	for want, options := range map[string][]kgo.Opt{"weir": nil, "etl": {kgo.ClientID("etl")}} {
		d := Dialer{Brokers: []string{"127.0.0.1:1"}, Timeout: time.Second, Options: options}
		client, err := kgo.NewClient(d.options()...)
		if err != nil {
			t.Fatal(err)
		}
		if got := client.OptValue(kgo.ClientID); got != want {
			t.Errorf("the client id is %v, want %s", got, want)
		}
		client.Close()
	}
}
