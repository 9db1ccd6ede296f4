package delta

import (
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
	// An appender honours these, mostly by doing nothing.
	"allowColumnDefaults", "appendOnly", "changeDataFeed", "clustering", "deletionVectors", "domainMetadata", "inCommitTimestamp", ntzFeature,
	"typeWidening", "typeWidening-preview", "vacuumProtocolCheck", "variantType", "variantType-preview",
	"variantShredding", "variantShredding-preview",
	// These are refused where a property or a column puts them to use.
	"checkConstraints", "columnMapping", "generatedColumns", "identityColumns", "invariants",
}

// columnFeatures gives the feature that a key in a column's metadata puts to use.
var columnFeatures = map[string]string{
	"delta.invariants":           "invariants",
	"delta.generationExpression": "generatedColumns",
	"delta.identity.start":       "identityColumns",
	"__CHAR_VARCHAR_TYPE_STRING": "CHAR and VARCHAR lengths",
}

func unimplemented(feature, use string) error {
	return fmt.Errorf("the table uses the feature %s%s, which Weir does not implement; remove it, or write to another table", feature, use)
}

// checkTable refuses a table whose protocol or properties ask for more than Weir does.
func checkTable(p *deltalog.Protocol, m *deltalog.Metadata) error {
	if p.MinReaderVersion > featureReader || p.MinWriterVersion > featureWriter {
		return fmt.Errorf("the table needs reader version %d and writer version %d, and Weir implements %d and %d; write to another table",
			p.MinReaderVersion, p.MinWriterVersion, featureReader, featureWriter)
	}
	unknown := slices.DeleteFunc(slices.Concat(p.ReaderFeatures, p.WriterFeatures), func(f string) bool { return slices.Contains(knownFeatures, f) })
	if slices.Sort(unknown); len(unknown) > 0 {
		return unimplemented(strings.Join(slices.Compact(unknown), " and "), "")
	}
	if !strings.EqualFold(m.Format.Provider, "parquet") {
		return fmt.Errorf("the table's files have the format %q, and Weir writes parquet; write to another table", m.Format.Provider)
	}
	for _, key := range slices.Sorted(maps.Keys(m.Configuration)) {
		switch lower, value := strings.ToLower(key), m.Configuration.Get(key); {
		case value == "":
		case strings.HasPrefix(lower, "delta.constraints."):
			return unimplemented("checkConstraints", " ("+key+")")
		case lower == "delta.columnmapping.mode" && !strings.EqualFold(value, "none"):
			return unimplemented("columnMapping", " ("+key+" is "+value+")")
		case lower == "delta.settransactionretentionduration":
			return fmt.Errorf("the table sets %s, so the txn entries that hold Weir's receipts would expire and rows could be "+
				"written twice; remove it with ALTER TABLE ... UNSET TBLPROPERTIES", key)
		}
	}
	return nil
}

// checkColumns refuses a column that asks for more than Weir does.
func checkColumns(path string, t *deltaschema.Type) error {
	for _, f := range t.Members {
		inner := deltaschema.Join(path, t, f.Name)
		for _, key := range slices.Sorted(maps.Keys(f.Metadata)) {
			if feature, ok := columnFeatures[key]; ok {
				return unimplemented(feature, " (column "+inner+")")
			}
		}
		if err := checkColumns(inner, f.Type); err != nil {
			return err
		}
	}
	return nil
}
