package delta

import (
	"fmt"
	"maps"
	"math/rand/v2"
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
	numbers, err := encodeReceipt(want, nil)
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

func TestAReceiptOfManyTopicsIsSmallAndACommitStoresWhatChanged(t *testing.T) {
	const topics = 500
	random := rand.New(rand.NewPCG(1, 2))
	r := &sink.Receipt{Stamp: sink.Stamp{Job: "a/b", Time: time.UnixMilli(1).UTC()}, Positions: map[sink.Key]sink.Position{}, Origins: map[sink.Key]int64{}}
	keyOf := func(topic, partition int) sink.Key {
		return sink.Key{Source: "in", Partition: source.Partition{Topic: fmt.Sprint("orders/", topic), Index: int32(partition)}}
	}
	table := map[string]int64{}
	commit := func() (changed int) {
		t.Helper()
		numbers, err := encodeReceipt(r, table)
		for id, n := range numbers {
			if had, found := table[id]; !found || had != n {
				table[id], changed = n, changed+1
			}
		}
		if got, failure := decodeReceipt(table, r.Job); err != nil || !reflect.DeepEqual(got, r) {
			t.Fatalf("the receipt reads back otherwise: %v, %v", err, failure)
		}
		return changed
	}
	set := func(k sink.Key, id string, leader int32, origin int64) {
		r.Positions[k] = sink.Position{TopicID: id, Offset: 1e6, LeaderEpoch: source.LeaderEpoch{Known: true, Number: leader, Start: origin}}
		r.Origins[k] = origin
	}
	for topic := range topics {
		set(keyOf(topic, 0), fmt.Sprintf("%022d", topic), 0, 0)
	}
	first := commit()
	t.Logf("%d topics make %d actions", topics, first)
	if first > 3*topics+70 {
		t.Error("that is more than three for each")
	}
	set(keyOf(-1, 0), "new", 0, 0)
	set(keyOf(1, 0), "re/created", 12, 345)
	if changed := commit(); changed > 8 {
		t.Errorf("a new topic and a recreated one changed %d actions", changed)
	}
	clear(table)
	clear(r.Positions)
	clear(r.Origins)
	for range 300 {
		k := keyOf(random.IntN(3), random.IntN(3))
		p := sink.Position{TopicID: []string{"", "a", "a"}[random.IntN(3)], Offset: random.Int64N(3), Epoch: random.Int64N(2), Deleted: random.IntN(4) == 0}
		if random.IntN(3) > 0 {
			p.LeaderEpoch = source.LeaderEpoch{Known: true, Number: random.Int32() >> random.IntN(32), Start: random.Int64() >> random.IntN(64)}
		}
		r.Positions[k], r.Origins[k] = p, random.Int64N(2)
		commit()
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
