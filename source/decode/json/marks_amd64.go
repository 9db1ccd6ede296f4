//go:build !purego

package json

import "golang.org/x/sys/cpu"

var canMark = cpu.X86.HasAVX2

// copyAndMark copies size bytes from src to dst, adds the padding, and fills marks.
//
//go:noescape
func copyAndMark(dst, src, marks *byte, size int)
