package parquet

import (
	"context"

	"github.com/weir/weir/sink"
)

// A census counts a job's files as far as it has read the manifests.
type census struct {
	files sink.Files
	// next has, for each chain, the first manifest that is not counted.
	next map[string]int64
}

// CountFiles counts those that the job's manifests list, less the compacted ones.
func (s *folderSink) CountFiles(ctx context.Context, job string) (_ sink.Files, err error) {
	c := &s.census
	if _, known := c.next[chainName(job)]; !known {
		*c = census{next: map[string]int64{}}
	}
	for _, chain := range []string{chainName(job), replaysName(job), rewritesName(job)} {
		c.next[chain], err = walkChain(ctx, s.store, chain, c.next[chain], readable(c.count))
		if err != nil {
			*c = census{}
			break
		}
	}
	return c.files, err
}

func (c *census) count(m *manifest) error {
	for _, f := range m.Files {
		c.files.Add(f.Bytes)
	}
	for _, f := range m.Removes {
		c.files.Remove(f.Bytes)
	}
	return nil
}
