package testserver

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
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
	return must(DeltaSettings())(t)
}

// DeltaSettings is [DeltaConf] outside a test.
func DeltaSettings() ([]string, error) { return deltaConf("spark", "delta") }

// DeltaOnS3Settings is [DeltaSettings] for a session that also reaches s3a:// paths, at
// that endpoint and with those keys alone.
func DeltaOnS3Settings(endpoint, key, secret string) ([]string, error) {
	conf, err := deltaConf("spark", "delta", "s3a")
	return append(conf,
		"spark.hadoop.fs.s3a.endpoint="+endpoint,
		"spark.hadoop.fs.s3a.endpoint.region=us-east-1",
		"spark.hadoop.fs.s3a.path.style.access=true",
		"spark.hadoop.fs.s3a.aws.credentials.provider=org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
		"spark.hadoop.fs.s3a.access.key="+key,
		"spark.hadoop.fs.s3a.secret.key="+secret,
		"spark.hadoop.fs.s3a.input.stream.type=classic",
	), err
}

// deltaConf puts the jars of the installed parts on the class path.
func deltaConf(parts ...string) ([]string, error) {
	var jars []string
	for _, part := range parts {
		dir, err := installed(part)
		if err != nil {
			return nil, err
		}
		jars = append(jars, filepath.Join(dir, "*"))
	}
	return []string{
		"spark.driver.extraClassPath=" + strings.Join(jars, string(filepath.ListSeparator)),
		"spark.sql.extensions=io.delta.sql.DeltaSparkSessionExtension",
		"spark.sql.catalog.spark_catalog=org.apache.spark.sql.delta.catalog.DeltaCatalog",
		"spark.databricks.delta.snapshotPartitions=2",
		"spark.sql.sources.parallelPartitionDiscovery.parallelism=2",
	}, nil
}
