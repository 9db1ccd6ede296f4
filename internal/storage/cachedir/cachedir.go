// Package cachedir finds a private folder for data that can be made again.
package cachedir

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// Make returns the folder with that name under root. Without a root, it lies in
// weir/KIND under [os.UserCacheDir], or else in the temporary folder.
func Make(root, kind, name string) (string, error) {
	if root != "" {
		return makePrivate(root, name)
	}
	if user, err := os.UserCacheDir(); err == nil {
		if dir, err := makePrivate(filepath.Join(user, "weir", kind), name); err == nil {
			return dir, nil
		}
	}
	// A container's user often has no home that it may write.
	root, err := makePrivate(os.TempDir(), fmt.Sprintf("weir-%s-%d", kind, os.Geteuid()))
	if err != nil {
		return "", err
	}
	return makePrivate(root, name)
}

// makePrivate returns a folder that no other user can enter.
func makePrivate(parent, name string) (string, error) {
	dir := filepath.Join(parent, name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !info.IsDir() || ok && int(stat.Uid) != os.Geteuid() {
		return "", fmt.Errorf("%s is a link, or belongs to another user", dir)
	}
	return dir, os.Chmod(dir, 0o700)
}
