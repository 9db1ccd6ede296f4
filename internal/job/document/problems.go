package document

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Problem is one mistake in a file.
type Problem struct {
	Position
	Message string
}

// Problems is the error for a file with mistakes. It prints one a line.
type Problems []Problem

// Errorf returns a [Problems] with one entry.
func Errorf(at Position, format string, args ...any) error {
	return Problems{{at, fmt.Sprintf(format, args...)}}
}

// Err returns the problems in the order of their lines, or nil if there are none.
func (ps Problems) Err() error {
	if len(ps) == 0 {
		return nil
	}
	sorted := slices.Clone(ps)
	slices.SortFunc(sorted, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	// A mistake under an anchor is met once for each alias.
	return slices.Compact(sorted)
}

func (ps Problems) Error() string {
	const shown = 50
	var lines []string
	for _, p := range ps[:min(shown, len(ps))] {
		lines = append(lines, fmt.Sprintf("%s: %s", p.Position, p.Message))
	}
	if more := len(ps) - shown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more mistakes", more))
	}
	return strings.Join(lines, "\n")
}
