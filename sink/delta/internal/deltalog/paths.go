package deltalog

import (
	"context"
	"net/url"
	"slices"
)

// Paths returns the set of files that the table has at the head, or has had
// since the newest checkpoint's tombstones. Each is relative to its folder.
func (l *Log) Paths(ctx context.Context) (map[string]bool, error) {
	names, err := l.store.List(ctx, Dir)
	if err != nil {
		return nil, err
	}
	paths := map[string]bool{}
	add := func(uri string) {
		if plain, err := url.PathUnescape(uri); err == nil {
			paths[plain] = true
		}
	}
	note := func(a Action) {
		if a.Add != nil {
			add(a.Add.Path)
		}
		if a.Remove != nil {
			add(a.Remove.Path)
		}
	}
	found := parseListing(names)
	found.starts = slices.DeleteFunc(found.starts, func(c checkpoint) bool { return c.Version > l.Version })
	return paths, found.fromNewestStart(func(start checkpoint) error {
		err := l.readCheckpoint(ctx, start, true, func(a Action) error { note(a); return nil })
		for version := start.Version + 1; version <= l.Version && err == nil; version++ {
			var actions []Action
			_, actions, err = l.readEntry(ctx, version)
			for _, a := range actions {
				note(a)
			}
		}
		return err
	})
}
