package protobuf

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weir/weir/source/decode/internal/decodetest"
)

const imports = `import "google/protobuf/any.proto"; import "google/protobuf/duration.proto";
	import "google/protobuf/empty.proto"; import "google/protobuf/struct.proto";
	import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
`

// proto3 and proto2 make a schema whose message M has these declarations.
func proto3(body string) string { return `syntax = "proto3"; ` + imports + "message M {" + body + "}" }
func proto2(body string) string { return `syntax = "proto2"; ` + imports + "message M {" + body + "}" }

func formatFor(t testing.TB, schema string) *format {
	t.Helper()
	f, err := New(t.Context(), Config{Schema: schema, MessageType: "M"})
	if err != nil {
		t.Fatalf("%v in\n%s", err, schema)
	}
	return f.(*format)
}

// encode turns Protobuf's text format into the wire's.
func encode(t testing.TB, m protoreflect.MessageDescriptor, text string) []byte {
	t.Helper()
	message := dynamicpb.NewMessage(m)
	if err := (prototext.UnmarshalOptions{AllowPartial: true}).Unmarshal([]byte(text), message); err != nil {
		t.Fatal(err)
	}
	b, err := proto.MarshalOptions{AllowPartial: true, Deterministic: true}.MarshalAppend([]byte{}, message)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func delimited(number protowire.Number, body []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), body)
}

func number(field protowire.Number, v int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), uint64(v))
}

var chunkOf, outcomes = decodetest.Chunk[[]byte], style.Outcomes

var style = decodetest.Style{SortMaps: true, Scalar: func(a arrow.Array, i int) string {
	switch a := a.(type) {
	case *array.String:
		return showText(a.Value(i))
	case *array.Decimal128:
		return a.Value(i).BigInt().String()
	}
	return ""
}}

// showText puts JSON between backticks, with its keys in order.
func showText(s string) string {
	if !json.Valid([]byte(s)) {
		return strconv.Quote(s)
	}
	var v any
	d := json.NewDecoder(strings.NewReader(s))
	d.UseNumber()
	_ = d.Decode(&v)
	sorted, _ := json.Marshal(v)
	return "`" + string(sorted) + "`"
}

// wantOutcomes takes a wanted rejection as a prefix.
func wantOutcomes(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(g, w string) bool { return g == w || strings.HasPrefix(w, "bad ") && strings.HasPrefix(g, w) }) {
		t.Errorf("got\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}
