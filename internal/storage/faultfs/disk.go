// Package faultfs is a file system in memory for tests. It fails the operation
// that a test picks, and forgets at a crash whatever was not synced.
package faultfs

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"
	"testing"
)

// ErrInjected is the error of a failed operation.
var ErrInjected = errors.New("injected storage fault")

// A Fault is a way for an operation to fail.
type Fault int

const (
	// Refused operations have no effect.
	Refused Fault = iota
	// ReplyLost operations take effect, and then report an error.
	ReplyLost
	// Killed is Refused for this operation and every later one, as when the
	// process dies and cannot tidy up.
	Killed
)

// Stride is how far a sweep moves its fault each time. The short runs, for the race
// detector and the real servers, take a sample. It is prime, so a sweep that takes
// turns among faults still meets each.
func Stride() int {
	if testing.Short() {
		return 7
	}
	return 1
}

func (f Fault) String() string { return [...]string{"refused", "reply lost", "killed"}[f] }

// A Disk implements storage.FS. Its top-level folders always exist.
type Disk struct {
	mu   sync.Mutex
	root *node
	// renames holds the moves between folders that no sync has covered yet.
	renames []rename

	countdown int // operations until the fault; negative once past it
	fault     Fault
	fired     bool
}

// A node is a file, or a folder if it has entries.
type node struct {
	data, syncedData       []byte
	entries, syncedEntries map[string]*node
}

type rename struct {
	fromDir, toDir   *node
	fromName, toName string
	file             *node
}

// New returns an empty disk that does not fail.
func New() *Disk { return &Disk{root: newDir(), countdown: -1} }

func newDir() *node { return &node{entries: map[string]*node{}, syncedEntries: map[string]*node{}} }

// FailAt makes the operation after the next n fail.
func (d *Disk) FailAt(n int, f Fault) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.countdown, d.fault, d.fired = n, f, false
}

// Heal ends any fault, and reports whether one had fired.
func (d *Disk) Heal() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	fired := d.fired
	d.countdown, d.fired = -1, false
	return fired
}

// Crash drops everything that was not synced, as a power cut does.
func (d *Disk) Crash() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.renames = nil
	d.root.revert()
}

func (n *node) revert() {
	n.data = slices.Clone(n.syncedData)
	if n.entries != nil {
		n.entries = maps.Clone(n.syncedEntries)
		for _, child := range n.entries {
			child.revert()
		}
	}
}

// Files returns the content of every file, by path. It never fails.
func (d *Disk) Files() map[string][]byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	files := map[string][]byte{}
	var walk func(at string, n *node)
	walk = func(at string, n *node) {
		if n.entries == nil {
			files[at] = slices.Clone(n.data)
		}
		for name, child := range n.entries {
			walk(path.Join(at, name), child)
		}
	}
	walk("/", d.root)
	return files
}

// do runs one operation under the lock, and the fault if its turn has come.
func (d *Disk) do(op, at string, effect func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	failing := d.countdown == 0 || (d.fired && d.fault == Killed)
	d.countdown--
	var err error
	if !failing || d.fault == ReplyLost {
		err = effect()
	}
	if failing {
		d.fired, err = true, ErrInjected
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: at, Err: err}
	}
	return nil
}

func (d *Disk) find(at string) *node {
	if at == "/" {
		return d.root
	}
	dir, name := d.parent(at)
	if dir == nil {
		return nil
	}
	if dir == d.root && dir.entries[name] == nil {
		dir.entries[name] = newDir()
		dir.syncedEntries[name] = dir.entries[name]
	}
	return dir.entries[name]
}

func (d *Disk) parent(at string) (*node, string) { return d.find(path.Dir(at)), path.Base(at) }
