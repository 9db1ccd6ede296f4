package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/units"
)

// charges are what the receipt's totals say of the rows that were found.
// The first three count rows, and only a number above zero is a fault.
type charges struct {
	missing, surplus, repeated int64
	// strays counts the rows that are taken for the job's without an offset to show for it.
	strays int64
	// blur, unless empty, says why only the count of rows is judged.
	blur string
	// single says that no record made several rows, and own that no row is another writer's.
	single, own bool
}

func (t *trial) verdict(ctx context.Context, c charges) (exact bool, err error) {
	r := t.Receipt
	twice := r.Rewound + r.Replaced
	if c.missing > 0 || c.surplus > 0 || c.repeated > 0 {
		if err := t.probe(ctx); err != nil {
			return false, err
		}
	}
	var found comparison
	compareAll := !c.single && c.blur == "" && twice == 0 && !t.Stateful
	if c.blur == "" && (compareAll || c.missing > 0) {
		if found, err = t.compare(ctx, compareAll); err != nil {
			return false, err
		}
	}
	faithful := compareAll && found.unread == 0 && found.rows == r.Rows && c.strays == 0 && r.Skipped == 0
	// An edited job may make other rows, and by chance as many.
	if edited := r.Edited || r.Definition != t.Definition; edited && found.lacking.rows+found.extra.rows > 0 {
		faithful = false
	}
	if faithful {
		c.missing, c.surplus = found.lacking.rows, found.extra.rows
	}
	if c.missing > 0 {
		t.reportMissing(c.missing, found)
	}
	switch {
	case c.repeated > 0 && twice > 0:
		t.addAt(RepeatedRows, t.repeats, "%s repeated beyond the %s that a reset or a new topic explains, among ", rows(c.repeated), units.Count(twice))
	case c.repeated > 0:
		t.addAt(RepeatedRows, t.repeats, "%s repeated, at ", rows(c.repeated))
	case c.surplus > 0 && !c.own && r.Skipped > 0:
		t.Addf(NotChecked, "%s beyond the receipt's count, which another writer such as Spark may have made of offsets that the job skipped, "+
			"and which may hide missing ones", rows(c.surplus))
	case c.surplus > 0 && found.extra.rows == c.surplus:
		t.addAt(RepeatedRows, found.extra, "%s repeated, at ", rows(c.surplus))
	case c.surplus > 0:
		t.Addf(RepeatedRows, "%s more than the receipt counts have offsets that the job has passed", rows(c.surplus))
	}
	if others := t.outside + t.unplaced - c.strays; others > 0 {
		t.Addf(Note, "%s of other writers, with no offset that the job has passed", rows(others))
	}
	return t.confess(c, found, faithful), nil
}

func (t *trial) addAt(kind Kind, p places, format string, args ...any) {
	t.add(Finding{Kind: kind, Message: fmt.Sprintf(format, args...) + p.String(), Offsets: p.spans})
}

func (t *trial) reportMissing(n int64, found comparison) {
	switch lacking := found.lacking; {
	case lacking.rows == n && (found.unknown.offsets == 0 || t.Receipt.Totals.Rejected+t.Receipt.Skipped == 0 && !t.Stateful):
		t.addAt(MissingRows, lacking, "%s missing, at ", rows(n))
	case lacking.rows+found.unknown.offsets == n && lacking.rows == 0:
		t.addAt(MissingRows, found.unknown, "%s missing, at ", rows(n))
	case lacking.rows == 0 && found.unknown.offsets == 0:
		t.Addf(MissingRows, "%s missing by the receipts' totals; which ones cannot be told", rows(n))
	default:
		f := Finding{Kind: MissingRows, Message: rows(n) + " missing by the receipt's totals", Offsets: slices.Concat(lacking.spans, found.unknown.spans)}
		if lacking.rows > 0 {
			f.Message += "; these records make rows that the sink lacks, though it may have refused some, " +
				"a dedup, a lookup or a reset passed over them, or their schema was registered since: " + lacking.String()
		}
		if found.unknown.offsets > 0 {
			f.Message += "; these offsets have no row and could not be read again, " +
				"so they cannot be told from markers or filtered records: " + found.unknown.String()
		}
		f.Offsets = f.Offsets[:min(len(f.Offsets), maxSpans)]
		t.add(f)
	}
}

// confess says what the verdict leaves open, and reports whether that is nothing.
func (t *trial) confess(c charges, found comparison, faithful bool) bool {
	const pair = "whether a repeated row hides a missing one"
	before, r := t.Counts[NotChecked], t.Receipt
	if found.failure != nil {
		t.Addf(NotChecked, "the records in the source, which could not be read again: %v", found.failure)
	}
	if c.strays > 0 {
		t.Addf(NotChecked, "%s taken to be the job's by their number alone, having no offset between its first and present positions", rows(c.strays))
	}
	switch differ := found.lacking.rows + found.extra.rows; {
	case c.blur != "":
		t.Addf(NotChecked, "%s, because %s", pair, c.blur)
	case r.Rewound+r.Replaced > 0:
		t.Addf(NotChecked, "which offsets may have two rows: resets or new topics have taken the job back over %s, and the receipt does not say which",
			units.Plural(r.Rewound+r.Replaced, "offset", "offsets"))
	case c.single || faithful:
	case differ > 0 && c.missing <= 0 && c.surplus <= 0:
		where := found.lacking
		if where.rows == 0 {
			where = found.extra
		}
		t.addAt(NotChecked, where, "%s: the totals agree, but perhaps through an edit, a reset, refused rows or a schema registered since, reading again gives other rows for ", pair)
	default:
		t.Addf(NotChecked, "%s of the same or another record: records made several rows each, and not all can be made again", pair)
	}
	return t.Counts[NotChecked] == before
}

// probe makes sure, before any row is blamed, that the column holds offsets.
func (t *trial) probe(ctx context.Context) error {
	const sample = 1000
	for i := range t.list {
		l := &t.list[i]
		var seen bool
		_, err := t.replay(ctx, l, max(l.from, l.until-sample), l.until, func() func(int64) { return func(int64) { seen = true } })
		if errors.Is(err, ErrNotOffsets) {
			return err
		}
		if seen || err != nil {
			break
		}
	}
	return ctx.Err()
}
