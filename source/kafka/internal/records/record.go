package records

import (
	"fmt"

	"github.com/weir/weir/source"
)

// varint reads the zigzag number at b[at:] and returns the place after it,
// or len(b)+1 if the number is cut off or too long. From there every later
// read fails too, so a caller checks once after several.
func varint(b []byte, at int) (value int64, next int) {
	var u uint64
	for shift := uint(0); at < len(b) && shift < 64; shift += 7 {
		c := b[at]
		at++
		u |= uint64(c&0x7f) << shift
		if c < 0x80 {
			return int64(u>>1) ^ -int64(u&1), at
		}
	}
	return 0, len(b) + 1
}

// field reads a length and that many bytes, failing as varint does.
// A negative length is null.
func field(b []byte, at int) (value []byte, next int) {
	n, at := varint(b, at)
	if n > int64(len(b)-at) {
		return nil, len(b) + 1
	}
	if n < 0 {
		return nil, at
	}
	end := at + int(n)
	return b[at:end:end], end
}

var errRecordLength = corrupt("a record's fields do not fill its length")

// parse fills r from a record without its length. The offset and the timestamp
// that it leaves in r are relative to the batch's.
func (s *Splitter) parse(b []byte, r *source.Record) error {
	const afterAttributes = 1
	var at int
	r.Timestamp, at = varint(b, afterAttributes)
	r.Offset, at = varint(b, at)
	r.Key, at = field(b, at)
	r.Value, at = field(b, at)
	r.Headers = nil
	count, at := varint(b, at)
	if count != 0 {
		return s.parseHeaders(b, at, count, r)
	}
	if at != len(b) {
		return errRecordLength
	}
	return nil
}

func (s *Splitter) parseHeaders(b []byte, at int, count int64, r *source.Record) error {
	if count < 0 || count > int64(len(b)-at)/2 {
		return errRecordLength
	}
	if count > MaxHeaders {
		return fmt.Errorf("a record has more than %d headers, which is %w", MaxHeaders, ErrLimit)
	}
	first := len(s.headers)
	for range count {
		var h source.Header
		h.Key, at = field(b, at)
		h.Value, at = field(b, at)
		if h.Key == nil {
			return corrupt("a header has no key")
		}
		s.headers = append(s.headers, h)
	}
	if at != len(b) {
		return errRecordLength
	}
	r.Headers = s.headers[first:len(s.headers):len(s.headers)]
	return nil
}
