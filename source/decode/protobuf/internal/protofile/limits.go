package protofile

import (
	"fmt"
	"strings"
	"text/scanner"

	"google.golang.org/protobuf/types/descriptorpb"
)

// The compiler follows brackets by recursion, and spells out the full name of
// everything, so a short schema could cost it without bound.
const (
	maxNesting = 100
	maxName    = 1000
	maxNames   = 100_000
)

// checkText comes before the parser.
func checkText(text string) error {
	var s scanner.Scanner
	s.Init(strings.NewReader(text))
	s.Mode &^= scanner.ScanRawStrings
	s.Error = func(*scanner.Scanner, string) {} // The parser words these better.
	for depth := 0; depth <= maxNesting; {
		switch s.Scan() {
		case scanner.EOF:
			return nil
		case scanner.Ident:
			if s.Pos().Offset-s.Offset > maxName {
				return fmt.Errorf("line %d: a name has more than %d bytes", s.Line, maxName)
			}
		case '{', '[', '<':
			depth++
		case '}', ']', '>':
			depth = max(depth-1, 0)
		}
	}
	return fmt.Errorf("line %d: the schema's brackets nest more than %d deep", s.Line, maxNesting)
}

// checkNames comes before the linker.
func checkNames(file *descriptorpb.FileDescriptorProto) error {
	var n names
	n.scope(0, &descriptorpb.DescriptorProto{
		Name: file.Package, NestedType: file.MessageType, EnumType: file.EnumType, Extension: file.Extension,
	})
	switch {
	case n.longest > maxName:
		return fmt.Errorf("a full name has more than %d bytes", maxName)
	case n.count > maxNames:
		return fmt.Errorf("a file of the schema declares more than %d names", maxNames)
	}
	return nil
}

type names struct{ count, longest int }

// add counts a name, and returns the length of the prefix of those inside it.
func (n *names) add(prefix int, name string) int {
	n.count, n.longest = n.count+1, max(n.longest, prefix+len(name))
	return prefix + len(name) + len(".")
}

func (n *names) scope(prefix int, m *descriptorpb.DescriptorProto) {
	prefix = n.add(prefix, m.GetName())
	for _, fields := range [][]*descriptorpb.FieldDescriptorProto{m.Field, m.Extension} {
		for _, field := range fields {
			n.add(prefix, field.GetName())
		}
	}
	for _, enum := range m.EnumType {
		n.add(prefix, enum.GetName())
		for _, value := range enum.Value {
			n.add(prefix, value.GetName())
		}
	}
	for _, nested := range m.NestedType {
		n.scope(prefix, nested)
	}
}
