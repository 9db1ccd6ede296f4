// Package layout holds the tests that keep the module's shape.
package layout

import (
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
)

const module = "github.com/weir/weir/"

var listDependencies = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output()
})

// dependencies lists all that a package imports, directly or not.
func dependencies(t *testing.T, pkg string) []string {
	t.Helper()
	out, err := listDependencies()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	for line := range strings.Lines(string(out)) {
		if deps, found := strings.CutPrefix(line, module+pkg+" "); found {
			return strings.Fields(deps)
		}
	}
	t.Fatalf("there is no package %s", pkg)
	return nil
}

func TestImportsRunFromImplementationsToContracts(t *testing.T) {
	// Each package may depend on these public packages of the module, and no other.
	for pkg, allowed := range map[string][]string{
		"source":                 nil,
		"sink":                   {"source"},
		"checkpoint":             {"source"},
		"sink/audit":             {"source", "sink"},
		"engine/flow":            {"source", "sink", "lookup"},
		"engine":                 {"source", "sink", "lookup", "sink/audit", "checkpoint", "engine/flow"},
		"engine/transform":       {"source", "sink", "lookup", "sink/audit", "checkpoint", "engine/flow", "engine", "source/decode/avro", "source/decode/protobuf", "source/decode/json", "source/decode/csv", "source/decode/registry"},
		"checkpoint/state":       {"source", "sink", "lookup", "sink/audit", "checkpoint", "engine/flow", "engine"},
		"lookup":                 nil,
		"lookup/sql":             {"source", "sink", "sink/audit", "sink/sql", "lookup"},
		"source/kafka":           {"source"},
		"source/decode/avro":     {"source", "source/decode/registry"},
		"source/decode/protobuf": {"source", "source/decode/registry"},
		"source/decode/json":     {"source", "source/decode/registry"},
		"source/decode/debezium": {"source", "source/decode/registry", "source/decode/json", "source/decode/avro"},
		"source/decode/csv":      {"source", "source/decode/registry"},
		"source/decode/raw":      {"source", "source/decode/registry"},
		"sink/sinktest":          {"source", "sink", "sink/audit"},
		"sink/parquet":           {"source", "sink", "sink/audit"},
		"sink/console":           {"source", "sink"},
		"sink/sql":               {"source", "sink", "sink/audit"},
		"preaction":              {"source", "sink", "lookup", "sink/audit", "checkpoint", "engine/flow", "engine", "sink/sql"},
		// A table's constraints are expressions, and from_json and its like bring the decoders.
		"sink/delta": {"source", "sink", "sink/audit", "source/decode/avro", "source/decode/protobuf", "source/decode/json", "source/decode/csv", "source/decode/registry"},
	} {
		for _, dep := range dependencies(t, pkg) {
			name, ours := strings.CutPrefix(dep, module)
			if ours && !strings.Contains(name, "internal/") && !slices.Contains(allowed, name) {
				t.Errorf("%s depends on %s", pkg, name)
			}
		}
	}
}

func TestNothingHeavyIsLinkedWhereItIsNotNeeded(t *testing.T) {
	for pkg, barred := range map[string][]string{
		"engine":           {"franz-go", "parquet-go", "pgx", "sqlite", "pebble", module + "engine/internal/fake", module + "internal/job", module + "internal/spark/expr"},
		"engine/transform": {"pebble", "parquet-go", "pgx", "sqlite"},
		"lookup/csv":       {"parquet-go", "pgx", "sqlite"},
		// from_json brings the registry's client, pkg/sr, which needs only the standard library.
		"internal/spark/expr": {"franz-go/pkg/k", "franz-go/pkg/sasl", "parquet-go", "pgx", "sqlite", module + "internal/job"},
		"cmd/weir":            {"google.golang.org/grpc", "pqarrow", module + "internal/testkit/testserver", module + "internal/testkit/kafkatest"},
	} {
		for _, dep := range dependencies(t, pkg) {
			if slices.ContainsFunc(barred, func(b string) bool { return strings.Contains(dep, b) }) {
				t.Errorf("%s links %s", pkg, dep)
			}
		}
	}
}

func TestTheEnginesPackagesImportOneWay(t *testing.T) {
	// Each may depend on those of lower layers, and on none in its own.
	layers := [][]string{
		{"plan", "deadline", "fake"},
		{"deadletter"},
		{"execute", "history"},
		{"opstate", "tables"},
		{"commit"},
		{"replay"},
		{"admin", "backfill"},
	}
	layerOf := func(name string) int {
		return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, name) })
	}
	for _, name := range folders(t, "engine/internal") {
		if layerOf(name) < 0 {
			t.Errorf("engine/internal/%s has no layer", name)
		}
		for _, dep := range dependencies(t, "engine/internal/"+name) {
			other, inner := strings.CutPrefix(dep, module+"engine/internal/")
			if dep == module+"engine" || (inner && layerOf(other) >= layerOf(name)) {
				t.Errorf("engine/internal/%s depends on %s", name, dep)
			}
		}
	}
}
