package job

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/spark/query"
)

// recordFields are the parts of a record that are columns in Spark, and that
// a source with a schema has only if its metadata key names them.
var recordFields = []string{"topic", "partition", "offset", "timestamp", "key", "value", "headers"}

// metadataHint ends the message about an unknown column that a record's metadata could supply.
func (r routes) metadataHint(err error) string {
	mistake, ok := errors.AsType[*query.Error](query.Placed(err))
	if !ok {
		return ""
	}
	field := strings.TrimPrefix(strings.ToLower(mistake.Unknown), "kafka_")
	lacksIt := func(s sourceSpec) bool { return hasSchema(s.Format) && !slices.Contains(s.Metadata, field) }
	if !slices.Contains(recordFields, field) || !slices.ContainsFunc(r.spec.Sources, lacksIt) {
		return ""
	}
	return fmt.Sprintf(" (for the record's own %[1]s, give the source metadata: [%[1]s], and write kafka_%[1]s)", field)
}
