package deadletter

import (
	"reflect"
	"strings"
	"testing"

	"github.com/weir/weir/checkpoint"
	"github.com/weir/weir/engine/internal/fake"
	"github.com/weir/weir/engine/internal/plan"
	"github.com/weir/weir/sink"
	"github.com/weir/weir/source"
)

func letterAt(offset int64, stage, value string) Letter {
	return Letter{Key: fake.Key, Record: source.Record{Offset: offset, Value: []byte(value)}, Stage: stage, Reason: "bad"}
}

func TestALimitStopsABatchAsSoonAsNothingCanSaveIt(t *testing.T) {
	one, three := plan.Between(fake.At(0, 0), fake.At(1, 100)), plan.Between(fake.At(0, 0), fake.At(3, 100))
	for _, c := range []struct {
		limit         Limit
		batch         plan.Batch
		bad           int64
		early, at20th string
	}{
		{Limit{Count: 2}, one, 2, "", ""},
		{Limit{Count: 2}, one, 3, "3 among the batch's 100 offsets", "3 among the batch's 20 records"},
		{Limit{Count: 2}, three, 6, "", ""},
		{Limit{Percent: 10}, one, 3, "", "maxBadRecords: 10% allows"},
	} {
		counter := NewCounter("in", c.limit, c.batch)
		fake.WantError(t, counter.Add(c.bad), c.early)
		fake.WantError(t, counter.Check(20), c.at20th)
	}
}

func TestAJournalGivesItsLettersBackUntilItIsDropped(t *testing.T) {
	log, err := checkpoint.Open(t.TempDir())
	fake.Must(t, err)
	letters := []Letter{letterAt(1, SinkStage, strings.Repeat("x", partBytes)), letterAt(2, DecodeStage, "\xff")}
	letters[1].Record.Headers = []source.Header{{Key: []byte("null")}}
	journal := NewJournal(log, 7)
	var part Part
	for i := range letters {
		fake.Must(t, journal.Add(t.Context(), &part, &letters[i]))
	}
	fake.Must(t, journal.Flush(t.Context(), &part))
	entry := journal.Describe()
	fake.Want(t, "entry", entry, sink.RefusedRows{ID: entry.ID, Parts: 2, Rows: 2, Due: 7})

	var got []Letter
	collect := func(part []Letter) error { got = append(got, part...); return nil }
	fake.Must(t, ReadJournal(t.Context(), log, entry, collect))
	fake.Want(t, "same letters", reflect.DeepEqual(got, letters), true)
	fake.Must(t, log.DropRefused(t.Context(), 7))
	fake.WantError(t, ReadJournal(t.Context(), log, entry, collect), ErrJournalLost.Error())
}

func TestAReplayRepeatsTheVerdictsOfAReceiptAndMayAddNone(t *testing.T) {
	var first Verdicts
	first.Note(letterAt(3, DecodeStage, "id7:a"), "id7")
	first.Note(letterAt(5, DecodeStage, "id7:b"), "id7")
	replay := Verdicts{Binding: true}
	replay.AddReceipt(first.Entries(), plan.Between(fake.At(0, 0), fake.At(1, 10)).Ranges)

	var bad []int64
	for offset, value := range []string{2: "id7:", 3: "id7:a", 4: "id8:", 5: "id7:b", 6: "id7:"} {
		l := letterAt(int64(offset), DecodeStage, value)
		if verdict, found := replay.On(fake.Key, l.Record); found {
			replay.Note(l, verdict.Prefix)
			bad = append(bad, l.Record.Offset)
		}
	}
	fake.Want(t, "bad offsets", bad, []int64{3, 5})
	fake.Must(t, replay.Check())
	replay.Note(letterAt(4, DecodeStage, "id8:"), "id8")
	fake.WantError(t, replay.Check(), "offset 4: bad; some sinks have its batch already")
}

func TestLettersAreStagedInOrderAndMayNotBeRefused(t *testing.T) {
	txn, err := (&fake.Sink{Refuses: []int64{9}}).Begin(t.Context(), sink.Batch{})
	fake.Must(t, err)
	w := NewWriter(txn, "letters", sink.Stamp{}, nil, 0)
	fake.Must(t, w.Write(t.Context(), []Letter{letterAt(4, SinkStage, ""), letterAt(2, DecodeStage, "")}))
	fake.WantError(t, w.Write(t.Context(), []Letter{letterAt(9, SinkStage, "")}), "letters: it refuses the dead letter of")
	staged, err := w.Close(t.Context())
	fake.Must(t, err)
	fake.Want(t, "staged", string(staged[0]), "[2,4]")
}

func TestAReasonFitsEverySink(t *testing.T) {
	fake.Want(t, "escaped", storable("é\x00\xff"), `é\x00\xFF`)
	long := "x" + strings.Repeat("é", maxReasonBytes)
	fake.Want(t, "cut between characters", shortened(long), long[:maxReasonBytes-1]+"...")
}
