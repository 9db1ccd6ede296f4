// Package params supplies the values of ${NAME} and ${file:PATH} in a job file.
package params

import (
	"errors"
	"regexp"
	"strings"

	"github.com/weir/weir/internal/job/document"
)

// Values holds parameters by name. Names are case-sensitive.
type Values map[string]string

// A Set is every source of parameters. The first that has a name supplies it.
type Set struct {
	// Line holds the fields of the current --each line, and is nil without one.
	Line Values
	// Flags holds --param, and File --params.
	Flags, File Values
	// Env looks in the environment. It may be nil.
	Env func(name string) (string, bool)
}

// Lookup finds a parameter.
func (s Set) Lookup(name string) (string, bool) {
	for _, values := range []Values{s.Line, s.Flags, s.File} {
		if value, ok := values[name]; ok {
			return value, true
		}
	}
	if s.Env == nil {
		return "", false
	}
	return s.Env(name)
}

const namePattern = `[\pL_][\pL\pN_.-]*`

var (
	validName  = regexp.MustCompile(`^` + namePattern + `$`)
	assignment = regexp.MustCompile(`^(?:export\s+)?(` + namePattern + `)\s*=\s*(.*)$`)
	comment    = regexp.MustCompile(`\s#`)
)

// ParseFlags reads NAME=VALUE arguments. The last of a name wins.
func ParseFlags(args []string) (Values, error) {
	values := Values{}
	for _, arg := range args {
		name, value, ok := strings.Cut(arg, "=")
		if !ok || !validName.MatchString(name) {
			return nil, errors.New("--param takes NAME=VALUE, with a name of letters, digits and underscores")
		}
		values[name] = value
	}
	return values, nil
}

// ParseFile reads a YAML or JSON mapping, or lines of NAME=VALUE.
func ParseFile(file, text string) (Values, error) {
	pairs, err := filePairs(file, text)
	if err != nil {
		return nil, err
	}
	values := Values{}
	var problems document.Problems
	for _, p := range pairs {
		_, seen := values[p.Key]
		message := ""
		switch {
		case seen && p.Merged:
		case !validName.MatchString(p.Key):
			message = "a parameter's name takes letters, digits and underscores"
		case seen:
			message = "parameter " + p.Key + " is given twice; keep one"
		case p.Value.Kind != document.Scalar:
			message = "parameter " + p.Key + " needs a single value, and has " + p.Value.Kind.String() + "; put the value in quotes"
		default:
			values[p.Key] = p.Value.Text
		}
		if message != "" {
			problems = append(problems, document.Problem{Position: p.Position, Message: message})
		}
	}
	return values, problems.Err()
}

func filePairs(file, text string) ([]document.Pair, error) {
	var pairs []document.Pair
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		at := document.Position{File: file, Line: i + 1}
		switch m := assignment.FindStringSubmatch(line); {
		case line == "" || line[0] == '#':
		case m != nil && m[2] == unquote(m[2]) && comment.MatchString(line):
			return nil, document.Errorf(at, "this # may start a comment or be part of the value; "+
				"move the comment to a line of its own, or put the whole value in quotes")
		case m != nil:
			pairs = append(pairs, document.Pair{Position: at, Key: m[1], Value: &document.Node{Kind: document.Scalar, Text: unquote(m[2])}})
		case len(pairs) > 0:
			return nil, document.Errorf(at, "this line is not NAME=VALUE, as those above it are")
		default:
			return mappingPairs(file, text)
		}
	}
	return pairs, nil
}

func mappingPairs(file, text string) ([]document.Pair, error) {
	root, err := document.Parse(file, text)
	if err != nil {
		return nil, err
	}
	if root.Kind != document.Mapping && root.Kind != document.Null {
		return nil, document.Errorf(root.Position, "parameters are lines of NAME: VALUE or NAME=VALUE, or a JSON object")
	}
	return root.Pairs, nil
}

func unquote(s string) string {
	if len(s) >= 2 && s[0] == s[len(s)-1] && (s[0] == '"' || s[0] == '\'') {
		return s[1 : len(s)-1]
	}
	return s
}
