//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// awaitUpkeep waits until the log of an upserted table shows a compaction by Weir
// and has lost its first entry, so that no round passes without either.
func (j *job) awaitUpkeep(ctx context.Context) error {
	if !j.holds(latestRows) {
		return nil
	}
	var compacted bool
	var trouble error
	err := await(ctx, "job "+j.name+" compacts its table and cleans its log", func() bool {
		var names []string
		names, trouble = j.entryNames(ctx)
		for _, name := range slices.Backward(names) {
			if compacted {
				break
			}
			entry, _ := j.readEntry(ctx, name) // it may have been cleaned up since
			compacted = bytes.Contains(entry, []byte(`"OPTIMIZE"`)) && bytes.Contains(entry, []byte(`"engineInfo":"Weir`))
		}
		if compacted && len(names) > 0 && path.Base(names[0]) != firstEntryName {
			return true
		}
		_ = sleep(ctx, time.Second) // await notices the end of ctx
		return false
	})
	if err != nil {
		return errors.Join(err, trouble)
	}
	return nil
}

// entryNames lists the commits in the log of the job's first output, in order.
func (j *job) entryNames(ctx context.Context) (names []string, err error) {
	prefix := j.target(0) + "/_delta_log/0"
	if j.outputs[0].place == local {
		return filepath.Glob(filepath.Join(string(j.disk), prefix+"*.json"))
	}
	pages := s3.NewListObjectsV2Paginator(j.round.s3Client(), &s3.ListObjectsV2Input{Bucket: new(bucket), Prefix: &prefix})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			if path.Ext(*object.Key) == ".json" {
				names = append(names, *object.Key)
			}
		}
	}
	return names, nil
}

func (j *job) readEntry(ctx context.Context, name string) ([]byte, error) {
	if j.outputs[0].place == local {
		return os.ReadFile(name)
	}
	object, err := j.round.s3Client().GetObject(ctx, &s3.GetObjectInput{Bucket: new(bucket), Key: &name})
	if err != nil {
		return nil, err
	}
	defer func() { _ = object.Body.Close() }()
	return io.ReadAll(object.Body)
}
