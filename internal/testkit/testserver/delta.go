package testserver

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"testing"
)

// DeltaRS is [Python] with the packages deltalake and pyarrow.
func DeltaRS(t testing.TB, script string, args ...string) string {
	t.Helper()
	return output(t, must(DeltaRSCommand(t.Context(), script, args...))(t))
}

// DeltaRSCommand is [PythonCommand] with the packages deltalake and pyarrow.
func DeltaRSCommand(ctx context.Context, script string, args ...string) (*exec.Cmd, error) {
	return pythonCommand(ctx, "deltars", script, args)
}

// DeltaConf returns the settings that add Delta Lake to a [SparkCommand].
func DeltaConf(t testing.TB) []string {
	t.Helper()
	conf, err := DeltaSettings()
	if err != nil {
		t.Fatal(err)
	}
	return conf
}

// DeltaSettings is [DeltaConf] outside a test.
func DeltaSettings() ([]string, error) {
	connectors, noSpark := installed("spark")
	delta, noDelta := installed("delta")
	return []string{
		"spark.driver.extraClassPath=" + filepath.Join(connectors, "*") + string(filepath.ListSeparator) + filepath.Join(delta, "*"),
		"spark.sql.extensions=io.delta.sql.DeltaSparkSessionExtension",
		"spark.sql.catalog.spark_catalog=org.apache.spark.sql.delta.catalog.DeltaCatalog",
		"spark.databricks.delta.snapshotPartitions=2",
		"spark.sql.sources.parallelPartitionDiscovery.parallelism=2",
	}, errors.Join(noSpark, noDelta)
}
