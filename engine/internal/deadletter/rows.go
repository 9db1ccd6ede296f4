package deadletter

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/rows/column"
	"github.com/weir/weir/source"
)

// endOfTime follows the year 9999, the last that every database holds.
const endOfTime = 253_402_300_800_000

// rowsOf gives a row of [Schema] for each letter, valid until the next call.
func (w *Writer) rowsOf(letters []Letter) (arrow.Record, error) {
	w.table.Reset()
	w.offsets = w.offsets[:0]
	c := w.table.Children()
	for i := range letters {
		l, r := &letters[i], &letters[i].Record
		appendPlace(c[:5], l)
		appendRaw(c[5], r.Key)
		appendRaw(c[6], r.Value)
		appendHeaders(c[7], w.headersOf(l))
		for j, text := range [...]string{l.Stage, l.Sink, l.Field, l.Reason, w.stamp.Job} {
			if text == "" {
				c[8+j].AppendNull()
			} else {
				c[8+j].AppendString(storable(shortened(text)))
			}
		}
		c[13].AppendInt64(w.stamp.BatchID)
		c[14].AppendInt64(w.stamp.Time.UnixMicro())
		w.table.EndStruct()
		w.offsets = append(w.offsets, r.Offset)
	}
	return w.table.Record()
}

// headersOf completes the letter's note, and leaves the letter as it is.
func (w *Writer) headersOf(l *Letter) []source.Header {
	r := l.Record
	if w.since != nil && !l.Aggregated {
		note := TakeNote(&r)
		note.Since = w.since
		note.AddTo(&r)
	}
	return r.Headers
}

// appendPlace fills the columns from source to timestamp.
func appendPlace(c []*column.Builder, l *Letter) {
	if l.Aggregated {
		for _, b := range c {
			b.AppendNull()
		}
		return
	}
	c[0].AppendString(l.Key.Source)
	c[1].AppendString(l.Key.Partition.Topic)
	c[2].AppendInt32(l.Key.Partition.Index)
	c[3].AppendInt64(l.Record.Offset)
	if at := l.Record.Timestamp; 0 <= at && at < endOfTime {
		c[4].AppendInt64(at * 1000)
	} else {
		c[4].AppendNull()
	}
}

func appendRaw(b *column.Builder, raw []byte) {
	if raw == nil {
		b.AppendNull()
	} else {
		b.AppendBytes(raw)
	}
}

func appendHeaders(b *column.Builder, headers []source.Header) {
	if len(headers) == 0 {
		b.AppendNull()
		return
	}
	entry := b.Children()[0]
	for _, h := range headers {
		entry.Children()[0].AppendString(storable(string(h.Key)))
		appendRaw(entry.Children()[1], h.Value)
		entry.EndStruct()
	}
	b.EndList()
}

// maxReasonBytes cuts a reason that quotes a large value.
const maxReasonBytes = 2000

func shortened(text string) string { return cut(text, maxReasonBytes) }

func cut(text string, most int) string {
	if len(text) <= most {
		return text
	}
	end := most
	for end > most-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "..."
}

// storable writes as \xNN the bytes that some sink would refuse in text.
func storable(text string) string {
	if utf8.ValidString(text) && !strings.Contains(text, "\x00") {
		return text
	}
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == 0 || (r == utf8.RuneError && size == 1) {
			fmt.Fprintf(&b, `\x%02X`, text[0])
		} else {
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}
