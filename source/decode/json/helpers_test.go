package json

import (
	"context"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/source"
)

func decoderFor(t testing.TB, schema string) *decoder {
	t.Helper()
	f, err := New(Config{Schema: schema})
	if err != nil {
		t.Fatal(err)
	}
	return f.NewDecoder().(*decoder)
}

func chunkOf(values ...string) *source.Chunk {
	c := &source.Chunk{}
	for _, v := range values {
		c.Records = append(c.Records, source.Record{Value: []byte(v)})
	}
	return c
}

func decode(t testing.TB, d source.Decoder, c *source.Chunk) (arrow.Record, []source.Reject) {
	rows, rejects, err := d.Decode(context.Background(), c)
	if err != nil {
		t.Fatal(err)
	}
	return rows, rejects
}
