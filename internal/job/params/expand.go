package params

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/internal/job/document"
)

// maxNesting is the deepest that references go inside defaults and paths.
const maxNesting = 8

// A Part is a stretch of an expanded value.
type Part struct {
	Text string
	// Reference is the ${…} that gave the text, or empty if it is literal.
	Reference string
	// Secret says that the text came from a file.
	Secret bool
}

// Parts is an expanded value.
type Parts []Part

// String joins the parts.
func (ps Parts) String() string {
	var b strings.Builder
	for _, p := range ps {
		b.WriteString(p.Text)
	}
	return b.String()
}

// An Expander replaces the references in the values of one job.
// It never looks for references in the text that it puts in.
type Expander struct {
	Set Set
	// ReadFile reads a secret.
	ReadFile func(path string) (string, error)

	used map[string]bool
	size int
}

// Lookup finds a parameter, and notes that the job uses it.
func (e *Expander) Lookup(name string) (string, bool) {
	if e.used == nil {
		e.used = map[string]bool{}
	}
	e.used[name] = true
	return e.Set.Lookup(name)
}

// Used reports whether a value has referred to the parameter.
func (e *Expander) Used(name string) bool { return e.used[name] }

// Expand replaces the references in text, which is written at the given position.
// An error quotes no text but names, since a stray ${ may be part of a password.
func (e *Expander) Expand(at document.Position, text string) (Parts, error) {
	return e.expand(at, text, 0)
}

func (e *Expander) expand(at document.Position, text string, depth int) (Parts, error) {
	var parts Parts
	for {
		before, after, found := strings.Cut(text, "${")
		if !found {
			return append(parts, Part{Text: text}), nil
		}
		if literal, escaped := strings.CutSuffix(before, "$"); escaped {
			parts, text = append(parts, Part{Text: literal + "${"}), after
			continue
		}
		end := closingBrace(after)
		if end < 0 {
			return nil, errors.New("a ${ is never closed; write $${ for the characters themselves")
		}
		part, err := e.resolve(at, after[:end], depth)
		if err != nil {
			return nil, err
		}
		if e.size += len(part.Text); e.size > document.MaxExpandedSize {
			return nil, fmt.Errorf("the parameters add up to more than the limit of %d MiB", document.MaxExpandedSize>>20)
		}
		part.Reference = "${" + after[:end] + "}"
		parts, text = append(parts, Part{Text: before}, part), after[end+1:]
	}
}

// closingBrace skips pairs of braces, so that a default may be JSON or a reference.
func closingBrace(text string) int {
	open := 0
	for i, c := range text {
		switch {
		case c == '{':
			open++
		case c == '}' && open == 0:
			return i
		case c == '}':
			open--
		}
	}
	return -1
}

func (e *Expander) resolve(at document.Position, body string, depth int) (Part, error) {
	if depth >= maxNesting {
		return Part{}, fmt.Errorf("references are nested deeper than the limit of %d", maxNesting)
	}
	name, rest, _ := strings.Cut(body, ":")
	fallback, hasFallback := strings.CutPrefix(rest, "-")
	if strings.EqualFold(name, "file") && rest != "" && !hasFallback {
		return e.readSecret(at, rest, depth)
	}
	if !validName.MatchString(name) || name != body && !hasFallback {
		return Part{}, errors.New("a reference is ${NAME}, ${NAME:-default} or ${file:PATH}; write $${ for the characters themselves")
	}
	value, found := e.Lookup(name)
	switch {
	case value == "" && hasFallback:
		return e.joined(at, fallback, depth)
	case !found:
		return Part{}, fmt.Errorf("parameter %s has no value; pass --param %[1]s=VALUE, set it in the environment, or write ${%[1]s:-default}", name)
	}
	return Part{Text: value}, nil
}

// joined expands the inside of a reference into one part.
func (e *Expander) joined(at document.Position, text string, depth int) (Part, error) {
	parts, err := e.expand(at, text, depth+1)
	return Part{Text: parts.String(), Secret: parts.HasSecret()}, err
}

func (e *Expander) readSecret(at document.Position, path string, depth int) (Part, error) {
	name, err := e.joined(at, path, depth)
	if err != nil {
		return Part{}, err
	}
	if name.Secret {
		return Part{}, errors.New("the path of a secret cannot come from another secret")
	}
	text, err := e.ReadFile(at.Resolve(name.Text))
	// Editors and echo end a file with a line break that is no part of the secret.
	return Part{Text: strings.TrimRight(text, "\n"), Secret: true}, err
}

// HasSecret reports whether any part came from a file.
func (ps Parts) HasSecret() bool {
	for _, p := range ps {
		if p.Secret {
			return true
		}
	}
	return false
}
