package parquet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/weir/weir/internal/storage"
)

// parallelRequests is how many manifests are read at once.
const parallelRequests = 16

// A visitor gets a manifest, or else the problem with the file of that name, which
// wraps fs.ErrNotExist, errDamaged or errNotArchived. Archived ones have no positions.
type visitor func(name string, m *manifest, problem error) error

// readable passes over the manifests that are gone, and stops at a damaged one.
func readable(use func(*manifest) error) visitor {
	return func(_ string, m *manifest, problem error) error {
		switch {
		case errors.Is(problem, errDamaged):
			return problem
		case problem != nil:
			return nil
		}
		return use(m)
	}
}

func listChains(ctx context.Context, store storage.Store) ([]string, error) {
	names, err := store.List(ctx, chainsDir)
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, ".") }), err
}

// listManifests gives the numbers in a chain's folder, rising.
func listManifests(ctx context.Context, store storage.Store, chain string) (numbers []int64, _ error) {
	names, err := store.List(ctx, chainDir(chain))
	for _, name := range names {
		var n int64
		if _, bad := fmt.Sscanf(name, "%d.json", &n); bad == nil && n >= 0 && path.Base(manifestName(chain, n)) == name {
			numbers = append(numbers, n)
		}
	}
	return numbers, err
}

// walkChain visits a chain's manifests in order from a number on, each once, and
// returns the number after them. It is safe beside a writer.
func walkChain(ctx context.Context, store storage.Store, chain string, next int64, visit visitor) (_ int64, err error) {
	for overtaken := true; overtaken && err == nil; {
		if next, err = (archive{store, chain}).walk(ctx, next, visit); err == nil {
			next, overtaken, err = walkUnarchived(ctx, store, chain, next, visit)
		}
	}
	return next, err
}

// walkUnarchived stops when the archive overtakes it. It reads by number, since
// a listing beside a writer may skip some.
func walkUnarchived(ctx context.Context, store storage.Store, chain string, next int64, visit visitor) (_ int64, overtaken bool, _ error) {
	numbers, err := listManifests(ctx, store, chain)
	if err != nil {
		return 0, false, err
	}
	for {
		passed, _ := slices.BinarySearch(numbers, next)
		numbers = numbers[passed:]
		until := next
		if len(numbers) > 0 {
			until = min(next+parallelRequests, numbers[len(numbers)-1]+1)
		}
		manifests, problems, err := readManifests(ctx, store, chain, span{next, until})
		if err != nil {
			return 0, false, err
		}
		end, err := archive{store, chain}.end(ctx)
		if err != nil || end > next || until == next {
			return next, end > next, err
		}
		for i, m := range manifests {
			if err := visit(manifestName(chain, next+int64(i)), m, problems[i]); err != nil {
				return 0, false, err
			}
		}
		next = until
		// A stray number far ahead must not make every one before it a lookup.
		if problems[0] != nil {
			next = max(next, numbers[0])
		}
	}
}

// readManifests reads a few at once. For one that is missing or damaged it gives nil and a problem.
func readManifests(ctx context.Context, store storage.Store, chain string, s span) (manifests []*manifest, problems []error, _ error) {
	manifests, problems = make([]*manifest, s.until-s.from), make([]error, s.until-s.from)
	var readers sync.WaitGroup
	for i := range manifests {
		readers.Go(func() { manifests[i], problems[i] = readManifest(ctx, store, manifestName(chain, s.from+int64(i))) })
	}
	readers.Wait()
	for i, problem := range problems {
		if problem == nil {
			continue
		}
		if !errors.Is(problem, fs.ErrNotExist) && !errors.Is(problem, errDamaged) {
			return nil, nil, problem
		}
		manifests[i] = nil
	}
	return manifests, problems, ctx.Err()
}
