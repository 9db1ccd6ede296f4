package protobuf

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/weir/weir/source/decode/protobuf/internal/protofile"
)

func importsIn(dir string) protofile.Imports {
	return func(name string) (string, error) {
		if dir == "" {
			return "", notFound(fmt.Sprintf("cannot import %q: only a schemaFile has imports, in its own folder", name))
		}
		path, ok := findImport(dir, name)
		if !ok {
			return "", notFound(fmt.Sprintf("cannot import %q: there is no file %s", name, filepath.Join(dir, name)))
		}
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer func() { _ = file.Close() }()
		text, err := io.ReadAll(io.LimitReader(file, protofile.MaxBytes+1))
		return string(text), err
	}
}

// findImport also looks above dir for a name with folders, since the files of a
// tree such as shop/v1/order.proto name each other from its root.
func findImport(dir, name string) (path string, ok bool) {
	for dir, _ = filepath.Abs(dir); ; dir = filepath.Dir(dir) {
		path = filepath.Join(dir, name)
		// Opening a pipe would wait for ever.
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path, true
		}
		if !strings.Contains(name, "/") || dir == filepath.Dir(dir) {
			return "", false
		}
	}
}

// notFound is [fs.ErrNotExist] in other words.
type notFound string

func (e notFound) Error() string { return string(e) }
func (notFound) Unwrap() error   { return fs.ErrNotExist }
