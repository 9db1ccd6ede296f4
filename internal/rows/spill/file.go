// Package spill keeps lists of keys and values that may be larger than memory:
// a [Spool] in the order given, and a [Sorter] in the order of the keys.
package spill

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
)

// A file is made on the first write, and has no name, so no crash leaves it behind.
type file struct {
	dir  string
	os   *os.File
	size int64
}

func (f *file) write(data []byte) (err error) {
	if f.os == nil {
		if f.os, err = os.CreateTemp(f.dir, "weir-spill-"); err != nil {
			return fail(err)
		}
		// Where an open file cannot be removed, close does it.
		_ = os.Remove(f.os.Name())
	}
	n, err := f.os.Write(data)
	f.size += int64(n)
	return fail(err)
}

func (f *file) close() {
	if f.os != nil {
		// Nothing in the file is wanted any more.
		_, _ = f.os.Close(), os.Remove(f.os.Name())
		f.os = nil
	}
}

func fail(err error) error {
	if err == nil {
		return nil
	}
	return fileError{err}
}

type fileError struct{ error }

func (e fileError) Unwrap() error { return e.error }

func (e fileError) Error() string {
	return fmt.Sprintf("a batch's temporary file: %v; give its folder room, or lower maxOffsetsPerTrigger", e.error)
}

// Cause takes the advice off a temporary file's error, for a caller whose entries are no batch's.
func Cause(err error) error {
	if e, ok := errors.AsType[fileError](err); ok {
		return e.error
	}
	return err
}

func appendEntry(to, key, value []byte) []byte {
	to = binary.AppendUvarint(binary.AppendUvarint(to, uint64(len(key))), uint64(len(value)))
	return append(append(to, key...), value...)
}

// measure says where the key and the value lie in the entry that data starts
// with. If data is too short to tell, they lie just past its end.
func measure(data []byte) (keyAt, valueAt, size int) {
	keyLen, a := binary.Uvarint(data)
	valueLen, b := binary.Uvarint(data[a:])
	if a == 0 || b == 0 {
		return len(data) + 1, len(data) + 1, len(data) + 1
	}
	return a + b, a + b + int(keyLen), a + b + int(keyLen+valueLen)
}

// A reader goes through the entries in rest, and then those in a part of a file.
//
// It leaves a value that is longer than a step in the file until it is asked for,
// so that a merge holds one long value and not one for each run.
type reader struct {
	key, short []byte
	// long, unless 0, is the length of the value, which ends at from.
	long int
	rest []byte

	file      *file
	from, end int64
	buffer    []byte
	step      int
}

func (r *reader) next() (bool, error) {
	for r.long = 0; len(r.rest) > 0 || r.from < r.end; {
		keyAt, valueAt, size := measure(r.rest)
		held := len(r.rest)
		if size <= held {
			r.key, r.short, r.rest = r.rest[keyAt:valueAt], r.rest[valueAt:size], r.rest[size:]
			return true, nil
		}
		need := size
		if size-valueAt > r.step {
			if need = valueAt; need <= held {
				r.key, r.long, r.rest, r.from = r.rest[keyAt:valueAt], size-valueAt, nil, r.from+int64(size-held)
				return true, nil
			}
		}
		more := int(min(int64(max(need, r.step)-held), r.end-r.from))
		if more <= 0 {
			return false, fail(os.ErrInvalid)
		}
		r.buffer = slices.Grow(append(r.buffer[:0], r.rest...), more)[:held+more]
		if _, err := r.file.os.ReadAt(r.buffer[held:], r.from); err != nil {
			return false, fail(err)
		}
		r.rest, r.from = r.buffer, r.from+int64(more)
	}
	return false, nil
}

// value reads a long one into spare.
func (r *reader) value(spare *[]byte) ([]byte, error) {
	if r.long == 0 {
		return r.short, nil
	}
	*spare = slices.Grow((*spare)[:0], r.long)[:r.long]
	_, err := r.file.os.ReadAt(*spare, r.from-int64(r.long))
	return *spare, fail(err)
}

// ioBytes is the size of a read or a write that is worth a system call.
const ioBytes = 256 << 10

// A Spool gives entries back in the order in which they were added.
// One goroutine uses it at a time.
type Spool struct {
	file  file
	held  []byte
	limit int
}

// NewSpool returns a spool that moves to a file in dir once it outgrows memory.
func NewSpool(dir string, memory int) *Spool { return &Spool{file: file{dir: dir}, limit: memory} }

// Add copies an entry.
func (s *Spool) Add(key, value []byte) error {
	if s.held = appendEntry(room(s.held, len(key)+len(value), s.limit), key, value); len(s.held) < s.limit {
		return nil
	}
	err := s.file.write(s.held)
	if s.held = s.held[:0]; s.limit > ioBytes {
		s.held, s.limit = nil, ioBytes
	}
	return err
}

// Each visits the entries, whose memory is valid only during the visit.
func (s *Spool) Each(visit func(key, value []byte) error) error {
	var value, spare []byte
	for _, r := range []reader{{file: &s.file, end: s.file.size, step: ioBytes}, {rest: s.held}} {
		for {
			ok, err := r.next()
			if ok {
				if value, err = r.value(&spare); err == nil {
					err = visit(r.key, value)
				}
			}
			if err != nil {
				return err
			} else if !ok {
				break
			}
		}
	}
	return nil
}

// Close frees the memory and the disk.
func (s *Spool) Close() {
	s.file.close()
	s.held = nil
}

// room makes space for an entry. It grows a buffer in a few large steps that
// end just above its limit, where append would take many.
func room(buffer []byte, entry, limit int) []byte {
	need := len(buffer) + entry + 2*binary.MaxVarintLen32
	if need <= cap(buffer) {
		return buffer
	}
	return append(make([]byte, 0, max(need, min(max(4*need, 16<<10), limit+limit/16))), buffer...)
}
