package sink

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/source"
)

// Every release must read these texts.
const receiptVersion1 = `{"version":1,"job":"orders","queryId":"q","definition":"d","writer":"w","batchId":7,` +
	`"time":"2026-01-01T00:00:00.123Z","run":2,"runEnded":true,"rowsBeforeRun":3,"recordsBeforeRun":4,"balanced":true,"rows":9,"batchRows":1,` +
	`"totals":{"written":9,"filtered":1,"rejected":2,"lost":3,"empty":4},"positions":[` +
	`{"source":"s","topic":"a","topicId":"x","epoch":1,"partitions":[0,1],"offsets":[10,11],"origins":[0,2]},` +
	`{"source":"s","topic":"b","epoch":1,"deleted":true,"partitions":[0],"offsets":[5],"origins":[5]}],` +
	`"gaps":[{"source":"s","topic":"a","partition":1,"from":2,"until":5,"cause":"expired"}]}`

const receiptVersion2 = `{"version":2,"job":"orders","queryId":"q","definition":"d","writer":"w","batchId":7,` +
	`"time":"2026-01-01T00:00:00.123Z","run":2,"runEnded":true,"rowsBeforeRun":3,"recordsBeforeRun":4,"balanced":true,"rows":9,"batchRows":1,` +
	`"totals":{"written":9,"filtered":1,"late":6,"rejected":2,"lost":3,"empty":4},"positions":[` +
	`{"source":"s","topic":"a","topicId":"x","epoch":1,"partitions":[0,1],"offsets":[10,11],"origins":[0,2],"leaderEpochs":[-1,3],"leaderEpochStarts":[0,8]},` +
	`{"source":"s","topic":"b","epoch":1,"deleted":true,"partitions":[0],"offsets":[5],"origins":[5]}],` +
	`"gaps":[{"source":"s","topic":"a","partition":1,"from":2,"until":5,"cause":"expired"}]}`

func TestTheStoredFormOfAReceipt(t *testing.T) {
	key := func(topic string, index int32) Key { return Key{"s", source.Partition{Topic: topic, Index: index}} }
	want := Receipt{
		Stamp: Stamp{"orders", "q", "d", "w", 7, time.UnixMilli(1767225600123).UTC(), 2, true, 3, 4, true},
		Positions: map[Key]Position{
			key("a", 0): {TopicID: "x", Offset: 10, Epoch: 1},
			key("a", 1): {TopicID: "x", Offset: 11, Epoch: 1},
			key("b", 0): {Offset: 5, Epoch: 1, Deleted: true},
		},
		Origins: map[Key]int64{key("a", 0): 0, key("a", 1): 2, key("b", 0): 5},
		Rows:    9, BatchRows: 1, Totals: Counts{Written: 9, Filtered: 1, Rejected: 2, Lost: 3, Empty: 4},
		Gaps: []Gap{{"s", source.Gap{Partition: key("a", 1).Partition, From: 2, Until: 5, Cause: source.Expired}}},
	}
	// Version 1 does not say whether a snapshot or a tombstone has followed its dead letters.
	want.Rereads = Rereads{UntracedRows: 8, UntracedDeletes: 8}
	var got Receipt
	if err := json.Unmarshal([]byte(receiptVersion1), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v (%v), want %+v", got, err, want)
	}
	want.Totals.Late, want.Rereads = 6, Rereads{}
	want.Positions[key("a", 1)] = Position{TopicID: "x", Offset: 11, Epoch: 1, LeaderEpoch: source.LeaderEpoch{Known: true, Number: 3, Start: 8}}
	if err := json.Unmarshal([]byte(receiptVersion2), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v (%v), want %+v", got, err, want)
	}
	if text, err := json.Marshal(want); err != nil || string(text) != receiptVersion2 {
		t.Errorf("wrote %s (%v)", text, err)
	}
}

func TestANewerOrDamagedReceiptIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"version":3,"positions":"another shape"}`: "upgrade Weir",
		`{}`: "no format version",
		strings.Replace(receiptVersion1, "[10,11]", "[10]", 1): "2 partitions of topic a, but 1 offsets",
		strings.Replace(receiptVersion2, "[0,8]", "[8]", 1):    "2 leader epochs with 1 starts",
	} {
		if err := json.Unmarshal([]byte(text), new(Receipt)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzReceipt(f *testing.F) {
	f.Add([]byte(receiptVersion1))
	f.Add([]byte(receiptVersion2))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Receipt
		if first.UnmarshalJSON(data) != nil {
			return
		}
		text, err := json.Marshal(first)
		if err != nil {
			return // a year that JSON times cannot hold
		}
		if err := json.Unmarshal(text, &second); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v (%v)", first, second, err)
		}
	})
}
