package deltalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// An Action is one line of a log entry, or one row of a checkpoint. These types
// are the schema of both, so they hold every field that a checkpoint must keep.
// As the protocol asks, readers ignore what they do not know.
type Action struct {
	// CommitInfo may be any JSON, and is not kept in checkpoints.
	CommitInfo json.RawMessage `json:"commitInfo,omitempty"`
	Protocol   *Protocol       `json:"protocol,omitempty"`
	Metadata   *Metadata       `json:"metaData,omitempty"`
	Txn        *Txn            `json:"txn,omitempty"`
	Domain     *Domain         `json:"domainMetadata,omitempty"`
	Add        *Add            `json:"add,omitempty"`
	Remove     *Remove         `json:"remove,omitempty"`
	// Change is not kept in checkpoints either.
	Change *Change `json:"cdc,omitempty"`
	// These two are only in V2 checkpoints.
	Checkpoint *CheckpointMetadata `json:"checkpointMetadata,omitempty"`
	Sidecar    *Sidecar            `json:"sidecar,omitempty"`
}

// A Protocol says what a client must implement.
type Protocol struct {
	MinReaderVersion int32    `json:"minReaderVersion"`
	MinWriterVersion int32    `json:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitzero"`
	WriterFeatures   []string `json:"writerFeatures,omitzero"`
}

// Supports reports whether the protocol lists a feature for writers.
func (p *Protocol) Supports(feature string) bool {
	return p != nil && slices.Contains(p.WriterFeatures, feature)
}

// Texts is a map whose values may be null.
type Texts map[string]*string

// Get returns "" for a key that is missing or null.
func (t Texts) Get(key string) string {
	if v := t[key]; v != nil {
		return *v
	}
	return ""
}

// Metadata describes the table.
type Metadata struct {
	ID               string   `json:"id"`
	Name             *string  `json:"name,omitempty"`
	Description      *string  `json:"description,omitempty"`
	Format           Format   `json:"format"`
	SchemaString     string   `json:"schemaString"`
	PartitionColumns []string `json:"partitionColumns"`
	Configuration    Texts    `json:"configuration"`
	CreatedTime      *int64   `json:"createdTime,omitempty"`
}

// Enabled reports whether a property of the table is true.
func (m *Metadata) Enabled(property string) bool {
	return m != nil && strings.EqualFold(m.Configuration.Get(property), "true")
}

// Format is that of the data files.
type Format struct {
	Provider string `json:"provider"`
	Options  Texts  `json:"options,omitzero"`
}

// A Txn is a number that an application keeps in the table.
type Txn struct {
	AppID       string `json:"appId"`
	Version     int64  `json:"version"`
	LastUpdated *int64 `json:"lastUpdated,omitempty"`
}

// A Domain is a named piece of a client's or a feature's configuration.
type Domain struct {
	Domain        string `json:"domain"`
	Configuration string `json:"configuration"`
	Removed       bool   `json:"removed"`
}

// Add puts a file into the table. Its path is a URI.
type Add struct {
	Path                    string          `json:"path"`
	PartitionValues         Texts           `json:"partitionValues"`
	Size                    int64           `json:"size"`
	ModificationTime        int64           `json:"modificationTime"`
	DataChange              bool            `json:"dataChange"`
	Stats                   *string         `json:"stats,omitempty"`
	Tags                    Texts           `json:"tags,omitzero"`
	DeletionVector          *DeletionVector `json:"deletionVector,omitempty"`
	BaseRowID               *int64          `json:"baseRowId,omitempty"`
	DefaultRowCommitVersion *int64          `json:"defaultRowCommitVersion,omitempty"`
	ClusteringProvider      *string         `json:"clusteringProvider,omitempty"`
}

// Rows counts the file's rows, deleted ones included, if its statistics do.
func (a *Add) Rows() (rows int64, known bool) {
	var stats struct{ NumRecords *int64 }
	if a.Stats == nil || json.Unmarshal([]byte(*a.Stats), &stats) != nil || stats.NumRecords == nil {
		return 0, false
	}
	return *stats.NumRecords, true
}

// Removal returns the action that takes the file out, at a time in milliseconds.
func (a *Add) Removal(now int64, dataChange bool) *Remove {
	return &Remove{
		Path: a.Path, DeletionTimestamp: &now, DataChange: dataChange, ExtendedFileMetadata: new(true),
		PartitionValues: a.PartitionValues, Size: new(a.Size), DeletionVector: a.DeletionVector,
		BaseRowID: a.BaseRowID, DefaultRowCommitVersion: a.DefaultRowCommitVersion,
	}
}

// Remove takes a file out, and stays for a while as its tombstone.
type Remove struct {
	Path                    string          `json:"path"`
	DeletionTimestamp       *int64          `json:"deletionTimestamp,omitempty"`
	DataChange              bool            `json:"dataChange"`
	ExtendedFileMetadata    *bool           `json:"extendedFileMetadata,omitempty"`
	PartitionValues         Texts           `json:"partitionValues,omitzero"`
	Size                    *int64          `json:"size,omitempty"`
	DeletionVector          *DeletionVector `json:"deletionVector,omitempty"`
	BaseRowID               *int64          `json:"baseRowId,omitempty"`
	DefaultRowCommitVersion *int64          `json:"defaultRowCommitVersion,omitempty"`
}

// A Change is a file of the change data feed.
type Change struct {
	Path            string `json:"path"`
	PartitionValues Texts  `json:"partitionValues"`
	Size            int64  `json:"size"`
	DataChange      bool   `json:"dataChange"`
}

// CheckpointMetadata marks a V2 checkpoint.
type CheckpointMetadata struct {
	Version int64 `json:"version"`
	Tags    Texts `json:"tags,omitzero"`
}

// A Sidecar is a file that holds some of a V2 checkpoint's adds and removes.
type Sidecar struct {
	Path             string `json:"path"`
	SizeInBytes      int64  `json:"sizeInBytes"`
	ModificationTime int64  `json:"modificationTime"`
	Tags             Texts  `json:"tags,omitzero"`
}

// A DeletionVector says where to find the rows of a file that no longer count.
type DeletionVector struct {
	StorageType    string `json:"storageType"`
	PathOrInlineDv string `json:"pathOrInlineDv"`
	Offset         *int32 `json:"offset,omitempty"`
	SizeInBytes    int32  `json:"sizeInBytes"`
	Cardinality    int64  `json:"cardinality"`
	MaxRowIndex    *int64 `json:"maxRowIndex,omitempty"`
}

// complete gives the required maps and lists a value, since some writers leave
// out an empty one and some readers refuse a null.
func (a *Action) complete() {
	var required []*Texts
	if m := a.Metadata; m != nil {
		required = append(required, &m.Configuration, &m.Format.Options)
		m.PartitionColumns = append([]string{}, m.PartitionColumns...)
	}
	if a.Add != nil {
		required = append(required, &a.Add.PartitionValues)
	}
	if a.Change != nil {
		required = append(required, &a.Change.PartitionValues)
	}
	for _, t := range required {
		if *t == nil {
			*t = Texts{}
		}
	}
}

func parseEntry(data []byte) (actions []Action, err error) {
	lines := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\uFEFF"))))
	for {
		var a Action
		switch err := lines.Decode(&a); {
		case errors.Is(err, io.EOF) && len(actions) == 0:
			return nil, errors.New("it is empty")
		case errors.Is(err, io.EOF):
			return actions, nil
		case err != nil:
			return nil, fmt.Errorf("action %d: %w", len(actions)+1, err)
		case a.Add != nil && a.Add.Path == "", a.Remove != nil && a.Remove.Path == "":
			return nil, fmt.Errorf("action %d names no file", len(actions)+1)
		}
		a.complete()
		actions = append(actions, a)
	}
}

func formatEntry(actions []Action) ([]byte, error) {
	var entry bytes.Buffer
	lines := json.NewEncoder(&entry)
	for i, a := range actions {
		// Thousands of actions are mostly files, and alike: grow once, not by doubling.
		if i == 1000 {
			entry.Grow(entry.Len() / i * (len(actions) - i) * 9 / 8)
		}
		a.complete()
		if err := lines.Encode(a); err != nil {
			return nil, err
		}
	}
	return entry.Bytes(), nil
}
