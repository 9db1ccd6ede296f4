// Package keys fills structs from a document, strictly, and prints their reference.
//
// A struct declares each key in tags:
//
//	key:"name,option…"  the name, and any of the options below
//	doc:"…"             its line in the reference
//	default:"…"         the text that stands in for an absent key
//	enum:"a,b"          the words that it takes
//	heading:"…"         what the reference calls its section, if another has its name
//	like:"a,b"          other products' names for it, which earn a suggestion
//
// The options are:
//
//	required  the key must be given
//	positive  a number, size or duration must be above zero
//	unit      a duration other than zero must have a unit
//	empty     the text may be empty
//	secret    the value may come from ${file:PATH}, and no message repeats it
//	sql       the text is SQL, in which ${…} is not replaced
//	typed     in a [JSON] mapping, bare numbers and booleans stay what they are
//	named     a section may be just the name of one of its keys
//	prefix    the field is a [Map] of every key that starts with the name
package keys

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/weir/weir/internal/job/document"
)

// A field of type any takes a literal. It is nil for null, a bool, int64 or
// float64 for a bare value that would be printed just so, and otherwise a string.

// A Size is a number of bytes, written like 64MiB.
type Size int64

// JSON is text that may also be written as a mapping, which then becomes JSON.
type JSON string

// A Map is a mapping whose keys are data: they keep their spelling and order.
type Map[V any] []Entry[V]

// An Entry is one member of a [Map].
type Entry[V any] struct {
	Name  string
	Value V
}

func (Map[V]) isMap() {}

// Deferred holds a T undecoded, so that only those in use need their parameters.
type Deferred[T any] struct{ Node *document.Node }

func (Deferred[T]) deferredType() reflect.Type { return reflect.TypeFor[T]() }

type (
	anyMap      interface{ isMap() }
	anyDeferred interface{ deferredType() reflect.Type }
)

// A key is the declaration of one field.
type key struct {
	name, folded string
	options      []string
	field        reflect.StructField
	// oneOf is the index of the [OneOf] that stands for the key, if one does, and member that of the kind.
	oneOf  []int
	member int
}

// in gives the key's field in its section.
func (k key) in(section reflect.Value) reflect.Value {
	if k.oneOf != nil {
		section = section.FieldByIndex(k.oneOf).Addr().Interface().(anyOneOf).member(k.member)
	}
	return section.FieldByIndex(k.field.Index)
}

func (k key) has(option string) bool { return slices.Contains(k.options, option) }

func (k key) title() string {
	if k.has("prefix") {
		return k.name + "*"
	}
	return k.name
}

func (k key) list(tag string) []string {
	return strings.FieldsFunc(k.field.Tag.Get(tag), func(c rune) bool { return c == ',' })
}

var keysByType sync.Map

// keysOf lists the keys of a struct, with those of the structs it embeds.
func keysOf(t reflect.Type) []key {
	if known, ok := keysByType.Load(t); ok {
		return known.([]key)
	}
	var all []key
	fixed := true // a OneOf's keys follow from a list, and not from the type
	for _, f := range reflect.VisibleFields(t) {
		if tag := f.Tag.Get("key"); tag != "" {
			words := strings.Split(tag, ",")
			all = append(all, key{name: words[0], folded: Fold(words[0]), options: words[1:], field: f})
		} else if reflect.PointerTo(f.Type).Implements(reflect.TypeFor[anyOneOf]()) {
			all, fixed = append(all, kindKeys(f)...), false
		}
	}
	if fixed {
		keysByType.Store(t, all)
	}
	return all
}

// section gives the struct that holds the keys under a field of type t, if any.
func section(t reflect.Type) reflect.Type {
	switch v := reflect.Zero(t).Interface().(type) {
	case anyDeferred:
		return v.deferredType()
	case anyMap:
		return section(t.Elem().Field(1).Type)
	}
	switch {
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Pointer:
		return section(t.Elem())
	case t.Kind() == reflect.Struct && len(keysOf(t)) > 0:
		return t
	}
	return nil
}

// A place is a section and the key that leads to it, which is empty at the top.
type place struct {
	name string
	keys []key
}

// places lists t and every section below it, parents first.
func places(name string, t reflect.Type) []place {
	all := []place{{name, keysOf(t)}}
	for _, k := range all[0].keys {
		if below := section(k.field.Type); below != nil {
			all = append(all, places(cmp.Or(k.field.Tag.Get("heading"), k.name), below)...)
		}
	}
	return all
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// Fold gives the form in which keys and enumerated words are compared.
func Fold(name string) string { return separators.Replace(strings.ToLower(name)) }
