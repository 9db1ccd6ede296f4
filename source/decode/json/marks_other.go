//go:build !amd64 || purego

package json

// Without vector instructions, marks cost more than they save.
var canMark = false

func copyAndMark(_, _, _ *byte, _ int) { panic("json: no vector instructions") }
