package delta

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltaschema"
)

const (
	// These protocol versions list their features; lower ones imply them.
	featureReader, featureWriter = 3, 7
	ntzFeature                   = "timestampNtz"
)

// knownFeatures may be in a table's protocol.
var knownFeatures = []string{
	// An appender honours these by doing nothing. Weir writes a checkpoint only of a
	// version that it has committed, which is what checkpointProtection asks.
	"appendOnly", "changeDataFeed", "checkpointProtection", "clustering", "deletionVectors", "domainMetadata", "vacuumProtocolCheck",
	"variantType", "variantType-preview", "variantShredding", "variantShredding-preview",
	// Package deltalog sees to these.
	"inCommitTimestamp", "rowTracking", "v2Checkpoint",
	// A layout sees to these.
	"allowColumnDefaults", "checkConstraints", "columnMapping", "generatedColumns", "identityColumns", "invariants",
	"materializePartitionColumns", ntzFeature, "typeWidening", "typeWidening-preview",
}

// checkTable refuses a table whose protocol or properties ask for more than Weir does.
func checkTable(p *deltalog.Protocol, m *deltalog.Metadata) error {
	if p.MinReaderVersion > featureReader || p.MinWriterVersion > featureWriter {
		return fmt.Errorf("the table needs reader version %d and writer version %d, and Weir implements %d and %d; write to another table",
			p.MinReaderVersion, p.MinWriterVersion, featureReader, featureWriter)
	}
	unknown := slices.DeleteFunc(slices.Concat(p.ReaderFeatures, p.WriterFeatures), func(f string) bool { return slices.Contains(knownFeatures, f) })
	if slices.Sort(unknown); len(unknown) > 0 {
		return fmt.Errorf("the table uses the feature %s, which Weir does not implement; remove it, or write to another table",
			strings.Join(slices.Compact(unknown), " and "))
	}
	if !strings.EqualFold(m.Format.Provider, "parquet") {
		return fmt.Errorf("the table's files have the format %q, and Weir writes parquet; write to another table", m.Format.Provider)
	}
	head := deltalog.Head{Protocol: p, Metadata: m}
	for _, key := range slices.Sorted(maps.Keys(m.Configuration)) {
		switch lower, value := strings.ToLower(key), m.Configuration.Get(key); {
		case value == "":
		case lower == "delta.columnmapping.mode" && !strings.EqualFold(value, "none") && head.Mapping() == deltaschema.Unmapped:
			return fmt.Errorf("the table sets %s, but its protocol lacks columnMapping, so its readers disagree about the names in files; "+
				"upgrade the protocol, or write to another table", key)
		case lower == "delta.settransactionretentionduration":
			return fmt.Errorf("the table sets %s, so the txn entries that hold Weir's receipts would expire and rows could be "+
				"written twice; remove it with ALTER TABLE ... UNSET TBLPROPERTIES", key)
		}
	}
	return nil
}

// checkVoid refuses a schema for which the protocol allows no files, since they leave void out.
func checkVoid(path string, t *deltaschema.Type) error {
	voids := 0
	for _, f := range t.Members {
		if f.Kind == deltaschema.Void {
			voids++
		}
		if err := checkVoid(deltaschema.Join(path, t, f.Name), f.Type); err != nil {
			return err
		}
	}
	if voids > 0 && (t.Kind != deltaschema.Struct || voids == len(t.Members)) {
		return fmt.Errorf("files cannot hold the void values in %s; change their type, or write to another table", cmp.Or(path, "the table"))
	}
	return nil
}
