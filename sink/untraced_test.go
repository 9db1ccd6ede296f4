package sink

import "testing"

func TestUntracedChangesFollowLettersThatAreWrittenLater(t *testing.T) {
	const batch, due = 7, 9
	for last, refused := range map[int64][]RefusedRows{batch: nil, due: {{Rows: 1, Due: due}}} {
		b := Batch{Stamp: Stamp{BatchID: batch}, After: NoBatch}
		r, err := b.Next(nil, Outcome{Untraced: Untraced{Deletes: true}, Refused: refused})
		if err != nil || !UntracedSince(last, r, nil).Deletes || UntracedSince(last+1, r, nil).Deletes {
			t.Errorf("got %+v (%v), want a doubt of the letters up to batch %d", r, err, last)
		}
	}
}
