package deltalog

import (
	"encoding/json"
	"fmt"
)

const rowTrackingDomain = "delta.rowTracking"

// rowTracking is the configuration of that domain.
type rowTracking struct {
	HighWaterMark int64 `json:"rowIdHighWaterMark"`
}

// assignRowIDs gives the new files of the next version their row ids, if the table
// tracks rows. It replaces the adds, which a lost race would leave with stale ids.
func (h *Head) assignRowIDs(actions []Action) ([]Action, error) {
	if !h.Protocol.Supports("rowTracking") || h.Metadata.Enabled("delta.rowTrackingSuspended") {
		return actions, nil
	}
	before := rowTracking{HighWaterMark: -1}
	if h.RowTracking != "" {
		if err := json.Unmarshal([]byte(h.RowTracking), &before); err != nil {
			return nil, fmt.Errorf("the table's domain %s is damaged: %w", rowTrackingDomain, err)
		}
	}
	after := before
	for i, a := range actions {
		if a.Add == nil || a.Add.BaseRowID != nil {
			continue
		}
		rows, known := a.Add.Rows()
		if !known {
			return nil, fmt.Errorf("the table tracks rows, but the statistics of %s do not count them", Unescape(a.Add.Path))
		}
		add := *a.Add
		add.BaseRowID, add.DefaultRowCommitVersion = new(after.HighWaterMark+1), new(h.Version+1)
		actions[i].Add = &add
		after.HighWaterMark += rows
	}
	if after == before {
		return actions, nil
	}
	text, err := json.Marshal(after)
	return append(actions, Action{Domain: &Domain{Domain: rowTrackingDomain, Configuration: string(text)}}), err
}
