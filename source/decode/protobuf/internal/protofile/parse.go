package protofile

import (
	"cmp"
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

func parse(name, text string) (protocompile.SearchResult, error) {
	text = strings.TrimPrefix(text, "\uFEFF")
	if file, ok := serialized(text); ok {
		file.Name = &name
		nameForJSON(file.MessageType)
		return protocompile.SearchResult{Proto: file}, checkNames(file)
	}
	if err := checkText(text); err != nil {
		return protocompile.SearchResult{}, err
	}
	// The registry spells out the entries of maps, as in a descriptor.
	var mistake error
	spelledOut := false
	handler := reporter.NewHandler(reporter.NewReporter(func(err reporter.ErrorWithPos) error {
		if strings.Contains(err.Error(), "map_entry option should not be set explicitly") {
			spelledOut = true
		} else {
			mistake = err
		}
		return mistake
	}, nil))
	tree, err := parser.Parse(name, strings.NewReader(text), handler)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	parsed, err := parser.ResultFromAST(tree, true, handler)
	if errors.Is(err, reporter.ErrInvalidSource) {
		err = nil
	}
	if err = cmp.Or(mistake, err, checkNames(parsed.FileDescriptorProto())); err != nil {
		return protocompile.SearchResult{}, err
	}
	tidy(parsed.FileDescriptorProto().ProtoReflect())
	if spelledOut {
		return protocompile.SearchResult{Proto: parsed.FileDescriptorProto()}, nil
	}
	return protocompile.SearchResult{ParseResult: parsed}, nil
}

// serialized reads the form in which Confluent's Python and Go clients
// register a schema. No .proto text is valid base64: it has braces.
func serialized(text string) (*descriptorpb.FileDescriptorProto, bool) {
	data, err := base64.StdEncoding.DecodeString(text)
	file := &descriptorpb.FileDescriptorProto{}
	options := proto.UnmarshalOptions{RecursionLimit: maxNesting, DiscardUnknown: true}
	return file, err == nil && options.Unmarshal(data, file) == nil && file.Name != nil
}

// nameForJSON fills in what Python's descriptors leave out and the compiler expects.
func nameForJSON(messages []*descriptorpb.DescriptorProto) {
	for _, m := range messages {
		for _, field := range m.Field {
			field.JsonName = cmp.Or(field.JsonName, field.Name)
		}
		nameForJSON(m.NestedType)
	}
}

// tidy changes a parsed file in two ways, throughout.
//
// It drops the options that have no bearing on the wire, since the registry
// serves custom ones without the imports that define them.
//
// It moves the entries of map<> fields behind the messages that the text
// declares, since Confluent's message indexes count only those.
func tidy(m protoreflect.Message) {
	if message, ok := m.Interface().(*descriptorpb.DescriptorProto); ok {
		var declared, entries []*descriptorpb.DescriptorProto
		for _, nested := range message.NestedType {
			if nested.GetOptions().GetMapEntry() {
				entries = append(entries, nested)
			} else {
				declared = append(declared, nested)
			}
		}
		message.NestedType = slices.Concat(declared, entries)
	}
	m.Range(func(field protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch {
		case field.Message() == nil:
		case field.Name() == "uninterpreted_option":
			keepWireOptions(v.List())
		case field.IsList():
			for i := range v.List().Len() {
				tidy(v.List().Get(i).Message())
			}
		default:
			tidy(v.Message())
		}
		return true
	})
}

var wireOptions = []string{"default", "features", "map_entry", "allow_alias", "json_name"}

func keepWireOptions(options protoreflect.List) {
	kept := 0
	for i := range options.Len() {
		name := options.Get(i).Message().Interface().(*descriptorpb.UninterpretedOption).GetName()
		custom := slices.ContainsFunc(name, (*descriptorpb.UninterpretedOption_NamePart).GetIsExtension)
		if !custom && slices.Contains(wireOptions, name[0].GetNamePart()) {
			options.Set(kept, options.Get(i))
			kept++
		}
	}
	options.Truncate(kept)
}
