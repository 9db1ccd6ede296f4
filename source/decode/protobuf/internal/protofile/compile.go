// Package protofile compiles .proto schemas as people write them and as
// Confluent's registry serves them, which protoc would not always accept.
package protofile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/protoutil"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

const (
	// MaxBytes bounds a schema together with all that it imports.
	MaxBytes = 8 << 20
	// rootName cannot be the name of an import, which has no angle brackets.
	rootName = "<schema>"
)

// Imports gives the text of an imported file, or an error that wraps
// [fs.ErrNotExist]. Several goroutines may call it.
type Imports func(name string) (string, error)

// Compile links a schema, given as .proto text or as a FileDescriptorProto in
// base64. Imports that are not found may be built in.
func Compile(ctx context.Context, text string, imports Imports) (protoreflect.FileDescriptor, error) {
	var size atomic.Int64
	find := func(name string) (protocompile.SearchResult, error) {
		source, err := text, error(nil)
		if name != rootName {
			source, err = imports(name)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return builtIn(name, err)
		}
		if err != nil {
			return protocompile.SearchResult{}, err
		}
		if size.Add(int64(len(source))) > MaxBytes {
			return protocompile.SearchResult{}, fmt.Errorf("the schema and its imports exceed %d MiB", MaxBytes>>20)
		}
		found, err := parse(name, source)
		if err != nil && name != rootName {
			// The compiler would put the import's place instead of the mistake's.
			err = errors.New(located(err).Error())
		}
		return found, err
	}
	compiler := protocompile.Compiler{Resolver: protocompile.ResolverFunc(find), MaxParallelism: 1}
	files, err := compiler.Compile(ctx, rootName)
	if err != nil {
		return nil, located(err)
	}
	return validated(files[0], new(protoregistry.Files))
}

// validated builds a file again with Protobuf's own library. The compiler takes
// a descriptor on trust: a map entry may lack its key, or an enum its values.
func validated(file protoreflect.FileDescriptor, done *protoregistry.Files) (protoreflect.FileDescriptor, error) {
	if built, err := done.FindFileByPath(file.Path()); err == nil {
		return built, nil
	}
	for i := range file.Imports().Len() {
		if _, err := validated(file.Imports().Get(i).FileDescriptor, done); err != nil {
			return nil, err
		}
	}
	built, err := protodesc.NewFile(protoutil.ProtoFromFileDescriptor(file), done)
	if err != nil {
		return nil, err
	}
	return built, done.RegisterFile(built)
}

// located words the place of a mistake.
func located(err error) error {
	at, ok := errors.AsType[reporter.ErrorWithPos](err)
	if !ok {
		return err
	}
	var place []string
	pos := at.GetPosition()
	if pos.Filename != rootName {
		place = append(place, pos.Filename)
	}
	if pos.Line > 0 {
		place = append(place, fmt.Sprintf("line %d, column %d", pos.Line, pos.Col))
	}
	if place == nil {
		return at.Unwrap()
	}
	return fmt.Errorf("%s: %w", strings.Join(place, ", "), at.Unwrap())
}
