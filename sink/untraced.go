package sink

// Untraced says which kinds of change an upsert has taken that leave their key's
// sequence as it was. An older row with a sequence would pass for newer than those.
type Untraced struct{ Rows, Deletes bool }

// Note takes a change to a table with a sequence.
func (u *Untraced) Note(c *Change) {
	switch {
	case !c.Snapshot && !c.Unsequenced:
	case c.Delete:
		u.Deletes = true
	default:
		u.Rows = true
	}
}

// Or returns the kinds that are in either.
func (u Untraced) Or(v Untraced) Untraced {
	return Untraced{u.Rows || v.Rows, u.Deletes || v.Deletes}
}

// UntracedSince gives the kinds that may have followed a dead letter of that batch,
// by the receipts of a job and of its [ReplayJob]. Either may be nil.
func UntracedSince(batch int64, job, replays *Receipt) (u Untraced) {
	for _, r := range []*Receipt{job, replays} {
		if r != nil {
			u = u.Or(Untraced{batch < r.Rereads.UntracedRows, batch < r.Rereads.UntracedDeletes})
		}
	}
	return u
}

// noteUntraced records the changes of a batch, which may follow the dead letters up to that batch's.
func (r *Rereads) noteUntraced(u Untraced, batch int64) {
	if u.Rows {
		r.UntracedRows = max(r.UntracedRows, batch+1)
	}
	if u.Deletes {
		r.UntracedDeletes = max(r.UntracedDeletes, batch+1)
	}
}
