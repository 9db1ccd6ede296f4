package delta

import (
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/lake/deltaschema"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

func TestAReceiptThatLostAnyNumberIsRefused(t *testing.T) {
	key := sink.Key{Source: "a/b", Partition: source.Partition{Topic: "t", Index: 3}}
	want := &sink.Receipt{
		Stamp:     sink.Stamp{Job: "job", Writer: "é", BatchID: 7, Time: time.UnixMilli(1).UTC()},
		Positions: map[sink.Key]sink.Position{key: {TopicID: "id", Offset: 9}}, Origins: map[sink.Key]int64{key: 2}, Rows: 5,
	}
	numbers, err := encodeReceipt(want)
	if got, failure := decodeReceipt(numbers, "job"); err != nil || !reflect.DeepEqual(got, want) || numbers["weir/job/job/offset/a%2Fb/t/3"] != 9 {
		t.Fatalf("got %+v, %v, %v from %v", got, err, failure, numbers)
	}
	for id, n := range numbers {
		harmed := maps.Clone(numbers)
		delete(harmed, id)
		if got, err := decodeReceipt(harmed, "job"); n != 0 && err == nil {
			t.Errorf("without %s, got %+v", id, got)
		}
		harmed[id] = n + 1<<40
		if got, err := decodeReceipt(harmed, "job"); err == nil || strings.HasSuffix(id, "/format") != strings.Contains(err.Error(), "upgrade Weir") {
			t.Errorf("with %s changed, got %+v, %v", id, got, err)
		}
	}
}

func FuzzSchema(f *testing.F) {
	f.Add(`{"type":"struct","fields":[{"name":"a","nullable":false,"metadata":{"n":1e400},"type":{"type":"map","keyType":"decimal(5, 2)",` +
		`"valueType":{"type":"array","elementType":{"type":"udt"},"containsNull":false}}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		first, err := deltaschema.Parse(text)
		if err != nil {
			return
		}
		if first.ReadLengths() == nil {
			first.WriteLengths()
		}
		_, _ = invariants("", first)
		written, _ := deltaschema.Format(first)
		second, err := deltaschema.Parse(written)
		if err != nil {
			t.Fatalf("%s was written as %s: %v", text, written, err)
		}
		if again, _ := deltaschema.Format(second); again != written {
			t.Fatalf("%s was written as %s, and then as %s", text, written, again)
		}
	})
}
