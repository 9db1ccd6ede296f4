package deltaschema

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A column with CHAR or VARCHAR in its type has strings in the schema, and its
// whole type as Spark spells it under this key of its metadata.
const declaredKey = "__CHAR_VARCHAR_TYPE_STRING"

var boundedText = regexp.MustCompile(`^(?:var)?char\((\d{1,10})\)$`)

// MaxLength gives the most characters that a CHAR or VARCHAR holds, and that type's name.
func (t *Type) MaxLength() (n int, name string) {
	name = cmp.Or(t.declared, t.Kind)
	m := boundedText.FindStringSubmatch(name)
	if m == nil {
		return 0, ""
	}
	n, _ = strconv.Atoi(m[1]) // ten digits fit
	return n, strings.ToUpper(name)
}

// ReadLengths finds the lengths that [Type.MaxLength] gives, for every string within the type.
func (t *Type) ReadLengths() error {
	for _, f := range t.Members {
		if err := f.ReadLengths(); err != nil {
			return err
		}
		text, ok := f.Metadata[declaredKey].(string)
		if !ok {
			continue
		}
		declared, stored := declaredStrings(text), f.strings()
		if len(declared) != len(stored) {
			return fmt.Errorf("column %s is declared as %s, which is not its type", f.Name, text)
		}
		for i, name := range declared {
			if name != "string" {
				stored[i].declared = name
			}
		}
	}
	return nil
}

// declaredStrings lists the types of text in order. Spark leaves the names of
// fields unquoted, so the whole cannot be parsed as DDL.
func declaredStrings(text string) (names []string) {
	for part := range strings.FieldsFuncSeq(strings.ToLower(text), func(c rune) bool { return c == '<' || c == '>' || c == ',' }) {
		name := strings.TrimSpace(part[strings.LastIndexByte(part, ':')+1:])
		if name == "string" || boundedText.MatchString(name) {
			names = append(names, name)
		}
	}
	return names
}

func (t *Type) strings() (found []*Type) {
	if t.Kind == "string" || boundedText.MatchString(t.Kind) {
		return []*Type{t}
	}
	for _, f := range t.Members {
		found = append(found, f.strings()...)
	}
	return found
}

// WriteLengths undoes [Type.ReadLengths] after a change within a column, since
// Spark trusts the declared type over the schema's.
func (t *Type) WriteLengths() {
	for _, f := range t.Members {
		f.WriteLengths()
		if _, ok := f.Metadata[declaredKey]; ok {
			f.Metadata[declaredKey] = f.spelling()
		}
	}
}

var (
	sparkNames = map[string]string{"byte": "tinyint", "short": "smallint", "integer": "int", "long": "bigint"}
	plainName  = regexp.MustCompile(`^\w+$`)
)

func (t *Type) spelling() string {
	if t.Kind != Struct && t.Kind != Array && t.Kind != Map {
		return cmp.Or(t.declared, sparkNames[t.Kind], t.Kind)
	}
	members := make([]string, len(t.Members))
	for i, f := range t.Members {
		members[i] = f.spelling()
		if t.Kind == Struct {
			members[i] = quote(f.Name) + ":" + members[i]
		}
	}
	return t.Kind + "<" + strings.Join(members, ",") + ">"
}

// quote gives a name as Spark SQL needs it.
func quote(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}
