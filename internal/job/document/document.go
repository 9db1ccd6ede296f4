// Package document reads YAML and JSON into one tree of text values that know
// their lines. It gives no value a type, so 007 and no stay as they are written.
package document

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

// The limits on one file.
const (
	// MaxSize is the most bytes in a file.
	MaxSize = 4 << 20
	// MaxDepth is the deepest nesting of lists and mappings.
	MaxDepth = 32
	// MaxValues and MaxExpandedSize bound the tree once its aliases are replaced.
	MaxValues       = 500_000
	MaxExpandedSize = 16 << 20
)

// A Kind is the shape of a [Node].
type Kind int

// The kinds of node. A Null's text is what the YAML said: nothing, "null" or "~".
const (
	Null Kind = iota
	Scalar
	List
	Mapping
)

func (k Kind) String() string {
	return [...]string{"nothing", "a single value", "a list", "a mapping"}[k]
}

// A Position is a line of a file. Line is zero for the file as a whole.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Resolve makes a path that is written at p start in the folder of p's file.
func (p Position) Resolve(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(filepath.Dir(p.File), path)
}

// A Node is one value.
type Node struct {
	Position
	Kind Kind
	Text string
	// Bare says that a scalar has no quotes, or that a null is YAML's.
	Bare bool
	// Block is set for a scalar that YAML has on the lines below its key.
	Block Block
	// Inline says that a YAML list or mapping is written in brackets.
	Inline bool
	Items  []*Node
	// Pairs keeps the file's order and any repeated keys. Merged pairs come last.
	Pairs []Pair
}

// A Block is a way to write a text on several lines.
type Block uint8

// A Literal block, written |, keeps its line breaks, and a Folded one, written >, loses them.
const (
	Literal Block = iota + 1
	Folded
)

// A Pair is one entry of a mapping. Its position is the key's.
type Pair struct {
	Position
	Key   string
	Value *Node
	// Merged says that the pair came through "<<", and so yields to earlier ones.
	Merged bool
}

// Parse reads the one document in text, which [Text] has prepared.
// Its error is a [Problems].
func Parse(file, text string) (*Node, error) {
	// YAML is nearly a superset of JSON, but lacks its surrogate pairs and long keys.
	if json.Valid([]byte(text)) {
		return parseJSON(file, text)
	}
	root, err := parseYAML(file, text)
	if err != nil && pastedJSON.MatchString(text) {
		return parseYAML(file, pastedJSON.ReplaceAllString(text, "$1'$2'"))
	}
	return root, err
}

// pastedJSON matches a value such as {“orders”:{“0”:23}}, copied from a web page.
// It is not YAML, so it is put in quotes and left for its key to read.
var pastedJSON = regexp.MustCompile(`(?m)^([ -]*[\w.-]+: +)(\{ *[“”„‘’][^'\n]*\})[ \t]*$`)

// lineAt gives the line of the byte at offset.
func lineAt(text string, offset int) int {
	return 1 + strings.Count(text[:offset], "\n")
}
