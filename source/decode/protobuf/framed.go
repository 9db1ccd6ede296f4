package protobuf

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/source"
	"github.com/weir/weir/source/decode/internal/framing"
	"github.com/weir/weir/source/decode/protobuf/internal/protofile"
	"github.com/weir/weir/source/decode/registry"
)

// A plan reads the records of one registered schema.
type plan struct {
	id   int
	file protoreflect.FileDescriptor
	// indexes lead to the job's message, which root reads.
	// Both are nil if the schema lacks that message.
	indexes []int
	root    *node
}

func compileRegistered(ctx context.Context, s *registry.Schema) (protoreflect.FileDescriptor, error) {
	return protofile.Compile(ctx, s.Text, func(name string) (string, error) {
		for _, r := range s.References {
			if r.Name == name {
				return r.Text, nil
			}
		}
		return "", notFound(fmt.Sprintf("cannot import %q: the schema was registered without a reference of that name", name))
	})
}

func (d *decoder) plan(w framing.Writer) (*plan, []string, error) {
	f := d.format
	file, err := compileRegistered(d.ctx, w.Schema)
	if err != nil {
		return nil, nil, err
	}
	p := &plan{id: w.ID, file: file}
	message, ok := protofile.Counterpart(file, f.message)
	if !ok {
		return p, nil, nil
	}
	var b binder
	p.indexes = protofile.Indexes(message)
	if p.root, err = b.root(f.root, message, d.table); err != nil {
		return nil, nil, err
	}
	if w.Newer && b.clash != "" {
		return nil, nil, framing.Mismatch(b.clash)
	}
	for _, r := range b.renamed {
		if _, done := f.warned.LoadOrStore(r, true); !done {
			f.log.Warn("a field has another name in some records, and is matched to its column by its number",
				"schemaId", w.ID, "field", r.field, "column", r.column)
		}
	}
	return p, b.dropped, nil
}

func (d *decoder) evolve(next *framing.Reader) (source.Format, error) {
	file, err := compileRegistered(d.ctx, next.Schema)
	if err != nil {
		return nil, err
	}
	// Only a schema that has the message can bring a change.
	message, _ := protofile.Counterpart(file, d.format.message)
	f := *d.format
	f.reader = next
	return f.with(message)
}

// unframe gives the reader for a framed value, and its message. If there is
// neither a reader nor an error, the fault is set.
func (d *decoder) unframe(value []byte) (*node, []byte, error) {
	p, body, bad, err := d.plans.For(d.ctx, value)
	if err != nil {
		return nil, nil, err
	}
	if bad != nil {
		d.fault = *bad
		return nil, nil, nil
	}
	if body = d.readIndexes(body); body == nil {
		d.fail("the schema id is not followed by valid message indexes, as Confluent's Protobuf serializers write them")
		return nil, nil, nil
	}
	if slices.Equal(d.indexes, p.indexes) {
		return p.root, body, nil
	}
	if other, ok := protofile.At(p.file, d.indexes); ok {
		d.fail(fmt.Sprintf("the record holds a %s, but the job reads %s; messageType chooses which", other.FullName(), d.format.message.FullName()))
	} else {
		d.fail(fmt.Sprintf("schema id %d has no message at the indexes %v", p.id, d.indexes))
	}
	return nil, nil, nil
}

// maxIndexes is above the depth to which a schema may declare messages.
const maxIndexes = 32

// readIndexes reads a count and that many indexes, all zigzag varints. A count
// of zero stands for the first message.
func (d *decoder) readIndexes(b []byte) []byte {
	count, size := varint(b)
	if size <= 0 || count&1 != 0 || count/2 > maxIndexes {
		return nil
	}
	if b, d.indexes = b[size:], d.indexes[:0]; count == 0 {
		d.indexes = append(d.indexes, 0)
	}
	for range count / 2 {
		index, size := varint(b)
		if size <= 0 || index > 1<<31 {
			return nil
		}
		b, d.indexes = b[size:], append(d.indexes, int(protowire.DecodeZigZag(index)))
	}
	return b
}
