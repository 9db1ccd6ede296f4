package json

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/weir/weir/source"
)

// objects cuts a text into its JSON objects, be they on lines of their own,
// printed over several, or the elements of an array. It finds only their ends.
type objects struct {
	in *bufio.Reader
	// line is the one reached, and first the one on which the last object starts.
	line, first int
	// inArray says that a [ is still to be closed, and any that the text has had a value.
	inArray, any bool
}

func newObjects(text io.Reader) *objects {
	return &objects{in: bufio.NewReaderSize(text, 64<<10), line: 1}
}

// next appends an object. At the text's end it reports false.
func (o *objects) next(to []byte) (_ []byte, found bool, _ error) {
	for {
		c, err := o.in.ReadByte()
		switch {
		case errors.Is(err, io.EOF) && o.inArray:
			return to, false, fmt.Errorf("line %d: the array is never closed, so the file may be cut short", o.line)
		case errors.Is(err, io.EOF):
			return to, false, nil
		case err != nil:
			return to, false, err
		case c == '{':
			o.first, o.any = o.line, true
			to, err = o.rest(append(to, c))
			return to, err == nil, err
		case c == '\n':
			o.line++
		case c == '[' && !o.inArray, c == ']' && o.inArray:
			o.inArray, o.any = !o.inArray, true
		case c != ' ' && c != '\t' && c != '\r' && c != ',':
			ahead, _ := o.in.Peek(30)
			return to, false, fmt.Errorf("line %d: expected a JSON object, found %q; the file must hold only objects, or an array of them",
				o.line, append([]byte{c}, ahead...))
		}
	}
}

// rest appends what follows an object's first brace.
func (o *objects) rest(to []byte) ([]byte, error) {
	start, depth, inString, escaped := len(to), 1, false, false
	for len(to)-start <= source.MaxRecordBytes {
		if _, err := o.in.Peek(1); errors.Is(err, io.EOF) {
			return to, fmt.Errorf("line %d: the object is never closed, so it is cut short or lacks a quote or a bracket", o.first)
		} else if err != nil {
			return to, err
		}
		window, _ := o.in.Peek(o.in.Buffered())
		n := 0
		for ; n < len(window) && depth > 0; n++ {
			switch c := window[n]; {
			case c == '\n':
				o.line++
			case escaped:
				escaped = false
			case inString:
				inString, escaped = c != '"', c == '\\'
			case c == '"':
				inString = true
			case c == '{' || c == '[':
				depth++
			case c == '}' || c == ']':
				depth--
			}
		}
		to = append(to, window[:n]...)
		if _, err := o.in.Discard(n); err != nil || depth == 0 {
			return to, err
		}
	}
	return to, fmt.Errorf("line %d: the object is longer than the limit of %d MiB, or is never closed", o.first, source.MaxRecordBytes>>20)
}
