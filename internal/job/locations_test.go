package job

import (
	"fmt"
	"strings"
	"testing"
)

func TestACheckpointBorrowsOnlyTheConnectionOfASinkInItsBucket(t *testing.T) {
	const job = aSource + `
connections: {a: {region: first}, b: {region: second}, c: {region: own}}
sinks: [parquet: {path: 's3://one/out', connection: a}, delta: {path: 's3a://two/out', connection: b}]
checkpoint: `
	for checkpoint, want := range map[string]string{
		"s3a://one/state": "first", "s3://two/state": "second", "s3://three/state": "",
		"s3://one/state\ncheckpointConnection: c": "own",
	} {
		l := fixture{}.mustBuild(t, job+checkpoint)
		if got := l.job.checkpoint.config.S3.Region; got != want {
			t.Errorf("%s has the region %q, want %q", checkpoint, got, want)
		}
	}
}

func TestTheStateCacheIsOnADisk(t *testing.T) {
	_, err := fixture{}.build(t, aSource+"\nsinks: [parquet: {path: out}]\ncheckpoint: state\nstateCache: s3://lake/cache")
	if !strings.Contains(fmt.Sprint(err), "stateCache must be a plain path on a local disk") {
		t.Errorf("a cache in S3 gives %v", err)
	}
}

func TestASchemeWithOneSlashIsNoRelativeFolder(t *testing.T) {
	for path, want := range map[string]string{
		"file:/lake/out": "FileSink[/lake/out]", "dbfs:/mnt/out": "dbfs: paths are not supported", "s3:/lake/out": "must look like s3://BUCKET/FOLDER",
	} {
		l, err := fixture{}.build(t, aSource+"\ntrigger: batch\nsinks: [parquet: {path: '"+path+"'}]")
		if got := fmt.Sprint(l.job.Query.Sinks, err); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", path, got, want)
		}
	}
}

func TestAConnectionsEncryptionReachesTheStore(t *testing.T) {
	const job = aSource + "\ntrigger: batch\nsinks: [parquet: {path: 's3://lake/out', connection: s}]\nconnections:\n  s: "
	l := fixture{}.mustBuild(t, job+"{sse: 'aws:kms:dsse', kmsKeyId: alias/lake}")
	if c := l.job.folders[0].config.S3; c.SSE != "aws:kms:dsse" || c.KMSKeyID != "alias/lake" {
		t.Errorf("the sink has %+v", c)
	}
	if _, err := (fixture{}).build(t, job+"{sse: AES256, kmsKeyId: k}"); !strings.Contains(fmt.Sprint(err), "kmsKeyId does not go with sse AES256") {
		t.Errorf("got %v", err)
	}
}
