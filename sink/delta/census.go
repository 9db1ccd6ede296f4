package delta

import (
	"context"
	"hash/maphash"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/sink"
)

// A census counts a table's live files. It keeps their sizes, which a removal need not repeat.
type census struct {
	follower deltalog.Follower
	files    sink.Files
	seed     maphash.Seed
	sizes    map[uint64]int64
}

// CountFiles counts the whole table's, whoever wrote them.
func (s *tableSink) CountFiles(ctx context.Context, _ string) (sink.Files, error) {
	if s.census == nil {
		s.census = &census{seed: maphash.MakeSeed(), sizes: map[uint64]int64{}}
		s.census.follower = deltalog.Follower{Log: deltalog.New(s.store, s.config.Logger), Set: s.census}
	}
	_, err := s.census.follower.Update(ctx)
	return s.census.files, err
}

// Clear implements [deltalog.FileSet].
func (c *census) Clear() {
	clear(c.sizes)
	c.files = sink.Files{}
}

// Add implements [deltalog.FileSet].
func (c *census) Add(name string, f *deltalog.Add, _ int64) {
	c.Remove(name)
	c.sizes[maphash.String(c.seed, name)] = f.Size
	c.files.Add(f.Size)
}

// Remove implements [deltalog.FileSet].
func (c *census) Remove(name string) {
	key := maphash.String(c.seed, name)
	if size, live := c.sizes[key]; live {
		delete(c.sizes, key)
		c.files.Remove(size)
	}
}
