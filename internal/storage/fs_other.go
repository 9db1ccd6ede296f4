//go:build !linux

package storage

import (
	"errors"
	"os"
)

func renameNoReplace(_, _ string) error { return errors.ErrUnsupported }

func startWriteback(_ *os.File, _, _ int64) {}
