package keys

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/weir/weir/internal/job/document"
	"github.com/weir/weir/internal/job/params"
	"github.com/weir/weir/internal/redact"
)

// MaxEntries bounds a section, a [Map] and a list of sections.
const MaxEntries = 2000

// A Decoder fills structs and collects every mistake. It remembers where each
// field came from, by the field's address, so decoded structs must not be moved.
type Decoder struct {
	// Expander replaces parameters. Without one, only the keys are checked.
	Expander *params.Expander

	// root is the type that was decoded first.
	root     reflect.Type
	problems document.Problems
	origins  map[any]*Origin
}

// An Origin says how a field got its value.
type Origin struct {
	// Position is that of the key, or of the enclosing mapping if it is absent.
	document.Position
	Key string
	// Node is nil if the key is absent.
	Node *document.Node
	// Parts is the expansion of a single value.
	Parts params.Parts

	faulty bool
}

// Decode fills the struct that target points to. Messages call it name.
func (d *Decoder) Decode(n *document.Node, name string, target any) {
	if d.root == nil {
		d.root = section(reflect.TypeOf(target).Elem())
	}
	d.value(n.Position, n, key{name: name, options: []string{"required"}}, reflect.ValueOf(target).Elem())
}

// Origin describes the field that the pointer points to.
func (d *Decoder) Origin(field any) Origin {
	if o := d.origins[field]; o != nil {
		return *o
	}
	return Origin{}
}

// Field points to the field of a struct that has the given key. It is nil if none has.
func Field(section any, name string) any {
	v := reflect.ValueOf(section).Elem()
	if k, found := match(keysOf(v.Type()), name); found {
		return k.in(v).Addr().Interface()
	}
	return nil
}

// Fields points to every field of a struct that has a key.
func Fields(section any) (fields []any) {
	v := reflect.ValueOf(section).Elem()
	for _, k := range keysOf(v.Type()) {
		fields = append(fields, k.in(v).Addr().Interface())
	}
	return fields
}

// Section gives the struct under a field that points to one. It is nil for any
// other field, and for a section that is absent.
func Section(field any) any {
	if v := reflect.Indirect(reflect.ValueOf(field)); v.Kind() == reflect.Pointer && !v.IsNil() {
		return v.Interface()
	}
	return nil
}

// Given reports whether the document has the field's key.
func (d *Decoder) Given(field any) bool { return d.Origin(field).Node != nil }

// Sound reports whether none of the fields has a mistake.
func (d *Decoder) Sound(fields ...any) bool {
	for _, field := range fields {
		if d.Origin(field).faulty {
			return false
		}
	}
	return true
}

// Errorf reports a mistake in a field, after its key. A field gets one
// message, since any later one would follow from the first.
func (d *Decoder) Errorf(field any, format string, args ...any) {
	d.ErrorAt(field, d.Origin(field).Position, format, args...)
}

// ErrorAt is Errorf for a mistake on another line than the key's.
func (d *Decoder) ErrorAt(field any, at document.Position, format string, args ...any) {
	if o := d.origins[field]; o != nil && !o.faulty {
		o.faulty = true
		d.Report(at, "%s: %s", o.Key, fmt.Sprintf(format, args...))
	}
}

// Report adds a mistake that belongs to no one field.
func (d *Decoder) Report(at document.Position, format string, args ...any) {
	d.problems = append(d.problems, document.Problem{Position: at, Message: redact.URLs(fmt.Sprintf(format, args...))})
}

// Err returns the mistakes so far as a [document.Problems], or nil.
func (d *Decoder) Err() error { return d.problems.Err() }

func (d *Decoder) note(v reflect.Value, o *Origin) any {
	if d.origins == nil {
		d.origins = map[any]*Origin{}
	}
	field := v.Addr().Interface()
	d.origins[field] = o
	return field
}

// inherit puts a list or a map at fault if its member is.
func (d *Decoder) inherit(whole, member reflect.Value) {
	if !d.Sound(member.Addr().Interface()) {
		d.origins[whole.Addr().Interface()].faulty = true
	}
}

// value fills v from n, which is nil for an absent key.
func (d *Decoder) value(at document.Position, n *document.Node, k key, v reflect.Value) {
	origin := &Origin{Position: at, Key: k.name, Node: n}
	field := d.note(v, origin)
	if n != nil && d.standsForAbsent(n, k, v.Type()) {
		n, origin.Node = nil, nil
	}
	_, isMap := v.Interface().(anyMap)
	_, isDeferred := v.Interface().(anyDeferred)
	switch {
	case n == nil:
		d.absent(field, k, v)
	case len(n.Items)+len(n.Pairs) > MaxEntries && (isMap || section(v.Type()) != nil):
		d.Errorf(field, "has more than the limit of %d entries", MaxEntries)
		if v.Kind() == reflect.Struct && !isDeferred {
			d.members(at, &document.Node{}, k, v, true)
		}
	case isDeferred:
		v.Field(0).Set(reflect.ValueOf(n))
	case isMap:
		if d.expect(field, n, document.Mapping, "a mapping of names to values") {
			d.entries(d.withoutTails(n, k, field), "", k, v)
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(at, n, k, v.Elem())
	case v.Kind() == reflect.Slice && n.Kind == document.List:
		v.Set(reflect.MakeSlice(v.Type(), len(n.Items), len(n.Items)))
		k.options = append([]string{"required"}, k.options...)
		for i, item := range n.Items {
			d.value(item.Position, item, k, v.Index(i))
			d.inherit(v, v.Index(i))
		}
	case v.Kind() == reflect.Slice && section(v.Type()) != nil:
		d.expect(field, n, document.List, `a list, with "- " before each entry`)
	case v.Type() == reflect.TypeFor[[]any]():
		d.expect(field, n, document.List, "a list, as in [a, b]")
	case section(v.Type()) != nil:
		if n.Kind == document.Scalar && k.has("named") {
			n = &document.Node{Kind: document.Mapping, Pairs: []document.Pair{{Position: at, Key: n.Text, Value: &document.Node{}}}}
		}
		if n.Kind == document.Null || !d.expect(field, n, document.Mapping, "a mapping of keys to values") {
			n = &document.Node{}
		}
		d.members(at, n, k, v, origin.faulty)
	case d.Expander != nil:
		d.single(origin, k, v)
	case n.Kind == document.Mapping && v.Type() != reflect.TypeFor[JSON]():
		d.expect(field, n, document.Scalar, "a single value")
	}
}

// standsForAbsent reports whether n leaves its key out. Where text is wanted,
// YAML's null does not: it may be a word or a password that lacks its quotes.
func (d *Decoder) standsForAbsent(n *document.Node, k key, t reflect.Type) bool {
	switch {
	case n.Kind == document.Scalar:
		return t.Kind() != reflect.Interface && !k.has("sql") && d.isEmptyDefault(n.Text)
	case n.Kind != document.Null || k.has("required") || t.Kind() == reflect.Interface:
		return false
	case k.has("empty") && !k.has("secret") && n.Text == "":
		return true
	case t.Kind() == reflect.Pointer && section(t) != nil:
		// "console:" alone asks for the section with its defaults.
		return false
	}
	return !n.Bare || !isText(t) || t.Kind() == reflect.Slice && n.Text == ""
}

// isEmptyDefault reports whether text is just ${NAME:-}, and NAME has no value.
func (d *Decoder) isEmptyDefault(text string) bool {
	name, starts := strings.CutPrefix(text, "${")
	name, ends := strings.CutSuffix(name, ":-}")
	if !starts || !ends || d.Expander == nil || strings.ContainsAny(name, "{}:") {
		return false
	}
	value, _ := d.Expander.Lookup(name)
	return value == ""
}

func isText(t reflect.Type) bool {
	return t.Kind() == reflect.String || t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.String
}

func (d *Decoder) absent(field any, k key, v reflect.Value) {
	fallback := k.field.Tag.Get("default")
	switch {
	case d.Expander == nil:
	case k.has("required"):
		d.Errorf(field, "this key is required")
	case fallback != "":
		if err := setText(v, fallback, k); err != nil {
			d.Errorf(field, "the default %v", err)
		}
	case v.Kind() == reflect.Struct && section(v.Type()) == v.Type():
		d.members(d.Origin(field).Position, &document.Node{}, k, v, false)
	}
}

func (d *Decoder) expect(field any, n *document.Node, kind document.Kind, want string) bool {
	switch {
	case n.Kind == kind:
	case strings.Contains(n.Text, ":\u00a0"):
		d.Errorf(field, "has a no-break space after a colon, as copied from a web page; type a plain space")
	default:
		d.Errorf(field, "needs %s, and has %s", want, n.Kind)
	}
	return n.Kind == kind
}

// members fills the fields of a struct. If its mapping was at fault, so are they.
func (d *Decoder) members(at document.Position, n *document.Node, parent key, v reflect.Value, faulty bool) {
	known := keysOf(v.Type())
	given := map[string][]document.Pair{}
	misspelt := map[string]bool{}
	afterSecret := false
	for _, p := range n.Pairs {
		k, found := match(known, p.Key)
		if !found {
			misspelt[d.unknown(p, parent, known, n.Inline, afterSecret)] = true
			continue
		}
		afterSecret = k.has("secret")
		if earlier := given[k.name]; len(earlier) == 0 || k.has("prefix") {
			given[k.name] = append(earlier, p)
		} else if !p.Merged {
			d.Report(p.Position, "key %q repeats %q of line %d; keep one", p.Key, earlier[0].Key, earlier[0].Line)
		}
	}
	for _, k := range known {
		field, pairs := k.in(v), given[k.name]
		switch {
		case len(pairs) == 0 && (faulty || misspelt[k.name]):
			d.note(field, &Origin{Position: at, Key: k.name, faulty: true})
		case len(pairs) == 0:
			d.value(at, nil, k, field)
		case k.has("prefix"):
			d.note(field, &Origin{Position: pairs[0].Position, Key: pairs[0].Key, Node: pairs[0].Value})
			d.entries(pairs, k.name, k, field)
		default:
			d.value(pairs[0].Position, pairs[0].Value, k, field)
		}
	}
}

func match(known []key, name string) (key, bool) {
	folded := Fold(name)
	for _, k := range known {
		if k.has("prefix") && len(name) > len(k.name) && strings.EqualFold(name[:len(k.name)], k.name) ||
			!k.has("prefix") && k.folded == folded {
			return k, true
		}
	}
	return key{}, false
}

// withoutTails reports the values of an inline mapping that a comma has cut, and
// returns the other pairs. YAML takes the tail of such a value for a key without one.
func (d *Decoder) withoutTails(n *document.Node, k key, field any) []document.Pair {
	var pairs []document.Pair
	headIsKept := false
	for i, p := range n.Pairs {
		isTail := n.Inline && i > 0 && p.Value.Kind == document.Null && p.Value.Text == ""
		if !isTail {
			pairs = append(pairs, p)
		} else if headIsKept {
			head := pairs[len(pairs)-1]
			pairs = pairs[:len(pairs)-1]
			d.Report(head.Position, "%s.%s: inside {…} a comma ends the value, so put it in double quotes, "+
				"and give every name a value", k.name, head.Key)
			d.origins[field].faulty = true
		}
		headIsKept = !isTail
	}
	return pairs
}

// entries fills a [Map]. An entry whose value stands for absent is left out.
func (d *Decoder) entries(pairs []document.Pair, prefix string, k key, v reflect.Value) {
	// The slice never grows, so its entries keep their addresses.
	v.Set(reflect.MakeSlice(v.Type(), 0, len(pairs)))
	lines := map[string]int{}
	for _, p := range pairs {
		name := p.Key[len(prefix):]
		if line, seen := lines[name]; seen {
			if !p.Merged {
				d.Report(p.Position, "key %q repeats line %d; keep one", p.Key, line)
			}
			continue
		}
		lines[name] = p.Line
		if prefix != "" && d.standsForAbsent(p.Value, k, v.Type().Elem().Field(1).Type) {
			continue
		}
		v.SetLen(v.Len() + 1)
		entry := v.Index(v.Len() - 1)
		entry.Field(0).SetString(name)
		member := key{name: k.name + "." + name, options: k.options}
		if prefix != "" {
			member.name = prefix + name
		}
		d.value(p.Position, p.Value, member, entry.Field(1))
		d.inherit(v, entry.Field(1))
	}
}
