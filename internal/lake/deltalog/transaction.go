package deltalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/weir/weir/internal/backoff"
)

// maxAttempts bounds the races for a version that one transaction may lose.
const maxAttempts = 100

// engineInfo marks the entries that Weir writes.
const engineInfo = "Weir"

// conflictBackoff paces a writer that has lost a version to another.
var conflictBackoff = backoff.Policy{
	First: time.Millisecond, Factor: 1, Step: time.Millisecond, Max: maxAttempts * time.Millisecond, Jitter: backoff.UpTo,
}

// ErrConflict says that nothing was committed, and that the work must be done
// again on the table's newest version.
var ErrConflict = errors.New("another writer changed the table meanwhile")

// CommitInfo is what DESCRIBE HISTORY shows.
type CommitInfo struct {
	Operation           string            `json:"operation"`
	OperationParameters map[string]string `json:"operationParameters"`
	OperationMetrics    map[string]string `json:"operationMetrics"`
	// TxnID sets the entry apart from every other. It defaults to a new UUID.
	TxnID string `json:"txnId"`
}

// A Transaction is one change to a table. Its functions are called in the order
// below, once the log is refreshed, for each version that it tries.
type Transaction struct {
	Info CommitInfo
	// Read is the version that the change was worked out from, or nil for a blind
	// append. With it, the transaction conflicts with a change of the protocol or
	// the metadata, and with the removal of a file that it removes too. A new
	// deletion vector counts as a removal.
	Read *Snapshot
	// Overwrites lets a transaction without Read remove files, which Actions must
	// then find in the refreshed log.
	Overwrites bool
	// KeepsRowIDs says that the rows which it copies or updates have their ids in the new files.
	KeepsRowIDs bool

	// Admit, if set, may refuse a table that exists.
	Admit func(*Protocol, *Metadata) error
	// Check, if set, sees once each commit made since Read. It may return an error
	// that wraps [ErrConflict], or take note for Actions to allow for.
	Check func(version int64, actions []Action) error
	// Actions gives the entry, without its commitInfo. Where the table tracks rows,
	// an add without a baseRowId gets one, and so needs numRecords in its stats.
	Actions func() ([]Action, error)

	offered bool
	// checked counts the commits since Read that have been seen, and removed holds their files.
	checked int64
	removed map[subjectHash]bool
}

// Offered reports whether the transaction's entry exists, or may yet come to.
// If not, the files that it would have added can be deleted.
func (t *Transaction) Offered() bool { return t.offered }

func (t *Transaction) blind() bool { return t.Read == nil && !t.Overwrites }

// Transact commits a transaction as the version after the newest, which is then the head.
func (l *Log) Transact(ctx context.Context, t *Transaction) error {
	if t.Info.TxnID == "" {
		t.Info.TxnID = uuid.NewString()
	}
	for attempt := range maxAttempts {
		if err := l.Refresh(ctx); err != nil {
			return err
		}
		actions, err := t.entry(ctx, &Snapshot{l.Head, l.folder})
		if err != nil {
			return err
		}
		t.offered = true
		if err := l.Commit(ctx, actions); !errors.Is(err, fs.ErrExist) {
			return err
		}
		t.offered = false
		if err := conflictBackoff.Wait(ctx, attempt); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: other writers were first to %d versions of the table in a row", ErrConflict, maxAttempts)
}

// entry returns the actions that follow the newest version.
func (t *Transaction) entry(ctx context.Context, newest *Snapshot) ([]Action, error) {
	if t.Admit != nil && newest.Metadata != nil {
		if err := t.Admit(newest.Protocol, newest.Metadata); err != nil {
			return nil, err
		}
	}
	if err := t.catchUp(ctx, newest); err != nil {
		return nil, err
	}
	actions, err := t.Actions()
	if err != nil {
		return nil, err
	}
	for _, a := range actions {
		switch {
		case a.Remove == nil:
		case t.blind():
			return nil, errors.New("a blind append cannot remove a file")
		case t.removed[hashOf(a.subject())]:
			return nil, fmt.Errorf("%w: it removed %s, or rows of it", ErrConflict, Unescape(a.Remove.Path))
		case a.Remove.DataChange && newest.Metadata.Enabled("delta.appendOnly"):
			return nil, errors.New("the table sets delta.appendOnly, so its rows cannot be changed or deleted; unset it, or write to another table")
		}
	}
	info, err := t.describe(&newest.Head, actions)
	if err != nil {
		return nil, err
	}
	return newest.assignRowIDs(append([]Action{{CommitInfo: info}}, actions...))
}

// catchUp looks at the commits that others have made since the last attempt.
func (t *Transaction) catchUp(ctx context.Context, newest *Snapshot) error {
	if t.Read == nil {
		return nil
	}
	if !newest.SameRules(&t.Read.Head) || newest.Version < t.Read.Version {
		return fmt.Errorf("%w: its protocol, columns or properties are not those of version %d", ErrConflict, t.Read.Version)
	}
	if t.removed == nil {
		t.removed = map[subjectHash]bool{}
	}
	err := newest.Changes(ctx, t.Read.Version+t.checked, func(version int64, actions []Action) error {
		for _, a := range actions {
			if a.Remove != nil {
				t.removed[hashOf(a.subject())] = true
			}
		}
		t.checked++
		if t.Check == nil {
			return nil
		}
		return t.Check(version, actions)
	})
	if errors.Is(err, ErrNoVersion) {
		return fmt.Errorf("%w: %w", ErrConflict, err)
	}
	return err
}

func (t *Transaction) describe(h *Head, actions []Action) (json.RawMessage, error) {
	info := struct {
		InCommitTimestamp int64 `json:"inCommitTimestamp,omitempty"`
		Timestamp         int64 `json:"timestamp"`
		CommitInfo
		ReadVersion    *int64            `json:"readVersion,omitempty"`
		IsolationLevel string            `json:"isolationLevel"`
		IsBlindAppend  bool              `json:"isBlindAppend"`
		EngineInfo     string            `json:"engineInfo"`
		Tags           map[string]string `json:"tags,omitempty"`
	}{Timestamp: time.Now().UnixMilli(), CommitInfo: t.Info, IsolationLevel: "Serializable", IsBlindAppend: t.blind(), EngineInfo: engineInfo}
	if t.Read != nil && t.Read.Version != noVersion {
		info.ReadVersion = &t.Read.Version
	}
	if h.Metadata.Enabled("delta.enableInCommitTimestamps") {
		info.InCommitTimestamp = max(info.Timestamp, h.CommitTime+1)
	}
	removes := 0
	for _, a := range actions {
		if a.Remove != nil {
			removes++
		}
	}
	if !t.blind() {
		info.OperationMetrics = map[string]string{"numRemovedFiles": strconv.Itoa(removes)}
		maps.Copy(info.OperationMetrics, t.Info.OperationMetrics)
	}
	if h.Metadata.Enabled("delta.enableRowTracking") {
		info.Tags = map[string]string{"delta.rowTracking.preserved": strconv.FormatBool(t.KeepsRowIDs || removes == 0)}
	}
	return json.Marshal(info)
}
