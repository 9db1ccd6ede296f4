package document

import (
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
)

// blankLine matches lines of white space with a tab, which YAML would refuse.
var blankLine = regexp.MustCompile(`(?m)^ *\t[ \t]*$`)

func parseYAML(file, text string) (*Node, error) {
	text = blankLine.ReplaceAllString(text, "")
	loader, err := yaml.NewLoader(strings.NewReader(text),
		yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthValue(MaxDepth))))
	if err != nil {
		return nil, Errorf(Position{File: file}, "%v", err)
	}
	c := converter{file: file}
	root := &Node{Position: Position{file, 1}, Bare: true}
	for {
		var doc yaml.Node
		if err := loader.Load(&doc); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, syntaxError(file, text, err)
		}
		next, err := c.convert(&doc, 0)
		switch {
		case err != nil:
			return nil, err
		case root.Kind == Null:
			root = next
		case next.Kind != Null:
			return nil, Errorf(next.Position, "a second document starts here, and a file holds one; remove the --- or split the file")
		}
	}
}

// syntaxError never quotes the file, where the line at fault may hold a password.
func syntaxError(file, text string, err error) error {
	e, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return Errorf(Position{File: file}, "this is neither YAML nor JSON")
	}
	lines := strings.Split(text, "\n")
	at := Position{file, min(e.Mark.Line, len(lines))}
	if e.ContextMark.Line > 0 && (strings.Contains(e.ContextMsg, "quoted") || strings.Contains(e.ContextMsg, "simple key") ||
		strings.TrimSpace(strings.Join(lines[max(at.Line-1, 0):], "")) == "") {
		// The parser gave up far from where the unfinished value began.
		at.Line = min(e.ContextMark.Line, len(lines))
	}
	line, above := lines[max(at.Line-1, 0)], lines[max(at.Line-2, 0)]
	switch {
	case strings.Contains(e.Message, "anchor"):
		return Errorf(at, "a value that starts with * must name an anchor above it; if it is text, put it in quotes")
	case strings.Contains(e.Message, "depth"):
		return tooDeep(at)
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t") && !strings.Contains(e.ContextMsg, "flow"):
		return Errorf(at, "this line is indented with a tab; YAML takes only spaces")
	case strings.HasPrefix(line, "```"):
		return Errorf(at, "this line is a Markdown fence; remove it, and the one that closes it")
	case strings.Contains(line+above, "\u00a0"):
		return Errorf(at, "this line or the one above has a no-break space, as copied from a web page; type a plain space")
	case slashComment.MatchString(lines[0] + "\n" + above + "\n" + line):
		return Errorf(at, "// starts no comment here; use #, which works in a JSON job too")
	case strings.Contains(e.ContextMsg, "flow") && bareParameter.MatchString(line):
		return Errorf(at, `inside {…} or […], a value with a parameter needs quotes: "${NAME}"`)
	case e.Stage == yaml.ResolverStage || e.Stage == yaml.ConstructorStage:
		return tagError(at)
	}
	return Errorf(at, "%s; check the indentation, and put quotes around a value that has punctuation",
		strings.TrimSuffix(e.Message+" "+e.ContextMsg, " "))
}

var (
	bareParameter = regexp.MustCompile(`(: +|[\[,] *)[^\s"']*\$\{`)
	slashComment  = regexp.MustCompile(`(^|\s)//`)
)

func tagError(at Position) error {
	return Errorf(at, "a value that starts with ! is a YAML tag, which a job does not use; if it is text, put it in quotes")
}

// A converter copies YAML's graph into a tree, within the limits.
type converter struct {
	file         string
	values, size int
}

func (c *converter) convert(y *yaml.Node, depth int) (*Node, error) {
	n := &Node{Position: Position{c.file, y.Line}, Inline: y.Style&yaml.FlowStyle != 0}
	c.values++
	c.size += len(y.Value)
	switch {
	case c.values > MaxValues || c.size > MaxExpandedSize:
		return nil, Errorf(n.Position, "with its aliases replaced, the file is past the limit of %d values or %d MiB",
			MaxValues, MaxExpandedSize>>20)
	case y.Style&yaml.TaggedStyle != 0 && y.Tag != "!!str":
		return nil, tagError(n.Position)
	case y.Kind == yaml.DocumentNode && len(y.Content) == 1:
		return c.convert(y.Content[0], depth)
	case y.Kind == yaml.AliasNode:
		return c.convert(y.Alias, depth)
	case y.Kind == yaml.ScalarNode:
		n.Text, n.Bare = y.Value, y.Style == 0
		n.Block = map[yaml.Style]Block{yaml.LiteralStyle: Literal, yaml.FoldedStyle: Folded}[y.Style]
		if y.ShortTag() != "!!null" {
			n.Kind = Scalar
		}
		return n, nil
	case depth >= MaxDepth:
		return nil, tooDeep(n.Position)
	}
	children := make([]*Node, len(y.Content))
	for i, child := range y.Content {
		var err error
		if children[i], err = c.convert(child, depth+1); err != nil {
			return nil, err
		}
	}
	if y.Kind == yaml.MappingNode {
		return n, n.pair(children)
	}
	n.Kind, n.Items = List, children
	return n, nil
}

// pair makes n the mapping of alternating keys and values.
func (n *Node) pair(children []*Node) error {
	n.Kind = Mapping
	var merged []*Node
	for i := 0; i+1 < len(children); i += 2 {
		key, value := children[i], children[i+1]
		switch {
		case key.Kind == List || key.Kind == Mapping:
			return Errorf(key.Position, "a key cannot be %s; if this is a value in braces, put it in quotes", key.Kind)
		case key.Text != "<<" || !key.Bare:
			n.Pairs = append(n.Pairs, Pair{Position: key.Position, Key: key.Text, Value: value})
		case value.Kind == List:
			merged = append(merged, value.Items...)
		default:
			merged = append(merged, value)
		}
	}
	for _, m := range merged {
		if m.Kind != Mapping {
			return Errorf(m.Position, "<< merges a mapping, and this is %s", m.Kind)
		}
		for _, p := range m.Pairs {
			p.Merged = true
			n.Pairs = append(n.Pairs, p)
		}
	}
	return nil
}
