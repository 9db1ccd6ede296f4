package csv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/source/decode/internal/fault"
)

const (
	// sampleBytes and sampleLines bound the start of a file from which its layout is told.
	sampleBytes = 256 << 10
	sampleLines = 200
	// maxLineBytes is the limit on a line of a file.
	maxLineBytes = 64 << 20
)

// A File reads the lines of a file of any size, for package lookup/csv. Unlike a
// record's value, it need not fit a schema to show its separator and its header.
type File struct {
	// Names has the header's fields as Spark names columns, or _c0, _c1 and so on if
	// there is no header. It is nil for a file without a line.
	Names []string

	dialect
	// escapable says that a line may also have Spark's backslashes before its quotes.
	escapable bool
	in        io.Reader
	// rest is the part of buffer that is still to be read, and ended says that no more follows.
	buffer, rest []byte
	ended        bool

	scanner scanner
	// line is the number of the one in the scanner, and next that of the one after.
	line, next int
	header     []byte
	// fields is how many the rows so far have had.
	fields int
}

// OpenFile reads up to a file's first row. Any [Config.Header] but HeaderNever
// takes a header, and passes over titles above it. The schema is not used.
func OpenFile(text io.Reader, c Config) (*File, error) {
	d, _, err := c.syntax()
	if err != nil {
		return nil, err
	}
	f := &File{dialect: d, escapable: c.Escape == "" && d.quote != 0, in: text, next: 1}
	if err := f.fill(); err != nil {
		return nil, err
	}
	rest, stated := cutPreamble(f.rest)
	if f.rest = rest; stated != "" {
		f.sep, f.next = stated, 2
	}
	if start := bytes.TrimLeft(f.rest, "[ \t\r\n"); bytes.HasPrefix(start, []byte("{")) {
		return nil, errors.New("it looks like JSON; read it as json")
	}
	seps := separators[:]
	if c.Sep != "" || stated != "" {
		seps = []string{f.sep}
	}
	best := f.chooseLayout(seps)
	f.sep = best.sep
	if c.Header == HeaderNever {
		for i := range best.width {
			f.Names = append(f.Names, "_c"+strconv.Itoa(i))
		}
		return f, nil
	}
	return f, f.readHeader(best.titles, c.Header == HeaderAlways)
}

// fill moves what is unread to the buffer's start, and reads as much again.
func (f *File) fill() error {
	held := len(f.rest)
	if held > maxLineBytes {
		return fmt.Errorf("line %d is longer than the limit of %d MiB; a quote there may never be closed", f.next, maxLineBytes>>20)
	}
	size := held + max(sampleBytes, held)
	f.buffer = slices.Grow(append(f.buffer[:0], f.rest...), size-held)[:size]
	for held < size && !f.ended {
		n, err := f.in.Read(f.buffer[held:])
		held += n
		if f.ended = errors.Is(err, io.EOF); err != nil && !f.ended {
			return err
		}
	}
	f.rest = f.buffer[:held]
	return nil
}

// scan splits the line that a text starts with.
func (f *File) scan(text []byte, d dialect) error {
	s := &f.scanner
	s.start(text, d)
	err := s.next()
	if err == nil || !f.escapable {
		return err
	}
	d.escape, d.doubled = '\\', false
	s.start(text, d)
	if s.next() == nil && s.escaped {
		return nil
	}
	return err
}

// nextLine moves to the next line that is not empty.
func (f *File) nextLine() (bool, error) {
	for s := &f.scanner; ; {
		if len(f.rest) == 0 && f.ended {
			return false, nil
		}
		err := f.scan(f.rest, f.dialect)
		// A line that reaches the buffer's end may go on, and an error near it may be no error.
		if !f.ended && (err == nil && !s.more() || errors.Is(err, errUnclosed) || err != nil && len(f.rest) < sampleBytes) {
			if err := f.fill(); err != nil {
				return false, err
			}
			continue
		}
		if f.line = f.next; err != nil {
			return false, fmt.Errorf("line %d: %w", f.line, err)
		}
		f.rest, f.next = s.rest, f.next+1
		if len(s.unquoted) > 0 {
			f.next += bytes.Count(s.line, []byte("\n"))
		}
		// Old programs end a file with Ctrl-Z.
		if s.filled() > 0 && string(s.line) != "\x1a" {
			return true, nil
		}
	}
}

// A fileLayout is how a file's start reads with one separator.
type fileLayout struct {
	sep string
	// width is the usual number of fields, and titles counts the lines above the header.
	width, titles int
	// fitting and misfitting count the lines from the header on.
	fitting, misfitting int
}

// chooseLayout takes the separator that leaves the fewest lines unexplained.
func (f *File) chooseLayout(seps []string) fileLayout {
	best, found := f.layoutWith(seps[0]), false
	for _, sep := range seps {
		l := f.layoutWith(sep)
		if l.width < 2 || l.fitting <= l.misfitting || l.titles > 0 && l.fitting < 2 {
			continue
		}
		cost, least := l.titles+l.misfitting, best.titles+best.misfitting
		// In 1,5;2,5 either would do, and the comma is the likelier to be part of a field.
		if !found || cost < least || cost == least && (best.sep == "," || l.width > best.width) {
			best, found = l, true
		}
	}
	if !found {
		best.titles = 0
	}
	return best
}

func (f *File) layoutWith(sep string) fileLayout {
	// A line has so many fields, and used of them up to the last that is not empty.
	type line struct{ fields, used, filled int }
	var lines []line
	l, counts, d := fileLayout{sep: sep}, map[int]int{}, f.dialect
	d.sep = sep
	for rest, s := f.rest, &f.scanner; len(rest) > 0 && len(lines) < sampleLines; rest = s.rest {
		if f.scan(rest, d) != nil {
			// A sample may end inside quotes, and otherwise a title has them or the separator is another.
			lines = append(lines, line{})
			s.rest = afterLineEnd(rest[max(bytes.IndexAny(rest, "\r\n"), 0):])
			if len(s.rest) == len(rest) {
				break
			}
		} else if s.filled() > 0 {
			lines = append(lines, line{len(s.fields), usedFields(s.fields), s.filled()})
			if counts[len(s.fields)]++; counts[len(s.fields)] >= counts[l.width] {
				l.width = len(s.fields)
			}
		}
	}
	used := 0
	for _, one := range lines {
		if one.fields == l.width {
			used = max(used, one.used)
		}
	}
	l.titles = slices.IndexFunc(lines, func(one line) bool { return one.fields >= used && 2*one.filled > used })
	if l.titles < 0 || l.titles > maxTitleLines {
		l.titles = 0
	}
	for i, one := range lines[l.titles:] {
		if one.fields == l.width || i == 0 && one.used == used {
			l.fitting++
		} else {
			l.misfitting++
		}
	}
	return l
}

// usedFields counts up to the last that is not empty.
func usedFields(fields []field) int {
	n := len(fields)
	for n > 0 && len(fields[n-1].text) == 0 {
		n--
	}
	return n
}

// readHeader takes the line after some titles. Unless it is certain to be a header, it must look like one.
func (f *File) readHeader(titles int, certain bool) error {
	for ; titles > 0; titles-- {
		if _, err := f.nextLine(); err != nil {
			// A title need not keep the rules of quotes.
			f.rest, f.next = afterLineEnd(f.rest[max(bytes.IndexAny(f.rest, "\r\n"), 0):]), f.next+1
		}
	}
	if found, err := f.nextLine(); !found {
		return err
	}
	s := &f.scanner
	if !utf8.Valid(s.line) {
		return fmt.Errorf("line %d is not valid UTF-8; set encoding, such as windows-1252", f.line)
	}
	fields, numbers, uses := s.fields[:usedFields(s.fields)], 0, map[string]int{}
	for _, one := range fields {
		uses[strings.ToLower(string(one.text))]++
		if len(one.text) > 0 && len(bytes.Trim(one.text, "0123456789+-.,:/ ")) == 0 {
			numbers++
		}
	}
	if numbers > 0 && !certain {
		return fmt.Errorf("line %d, %s, looks like a row, and no header names the columns; set header to false and give a schema, "+
			"or to true if these are names", f.line, fault.Excerpt(s.line))
	}
	for i, one := range fields {
		switch name := string(one.text); {
		case name == "":
			f.Names = append(f.Names, "_c"+strconv.Itoa(i))
		case uses[strings.ToLower(name)] > 1:
			f.Names = append(f.Names, name+strconv.Itoa(i))
		default:
			f.Names = append(f.Names, name)
		}
	}
	f.header = bytes.Clone(s.line)
	return nil
}

// Next moves to the next row, which has a field for each of the names.
func (f *File) Next() (bool, error) {
	s := &f.scanner
	found, err := f.nextLine()
	// Files that were joined end to end repeat their header.
	for found && f.header != nil && len(f.Names) > 1 && bytes.Equal(bytes.TrimPrefix(s.line, []byte("\uFEFF")), f.header) {
		found, err = f.nextLine()
	}
	if !found {
		return false, err
	}
	// Empty fields at the end pass only if every row has them, since a separator inside a field also pushes one out.
	want := max(f.fields, len(f.Names))
	if n := len(s.fields); n == want && (n == len(f.Names) || usedFields(s.fields) <= len(f.Names)) || f.fields == 0 && n > want && usedFields(s.fields) <= want {
		f.fields = n
		return true, nil
	}
	advice := "a line that was cut short, a total or a remark must go"
	if len(s.fields) >= want {
		advice = fmt.Sprintf("a text or a number that holds %q must be in quotes; set sep or quote if the file has others", f.sep)
	}
	return false, fmt.Errorf("line %d: expected %d fields, found %d in %s; %s", f.line, len(f.Names), len(s.fields), fault.Excerpt(s.line), advice)
}

// Places finds the field of each column, by a name as a header may write it, or gives -1.
func (f *File) Places(columns []string) []int {
	places, known := make([]int, len(columns)), newNames(f.Names, false)
	for i, name := range columns {
		if places[i] = slices.Index(f.Names, name); places[i] >= 0 {
			continue
		}
		if at, found := known.index[string(known.fold(nil, []byte(name)))]; found {
			places[i] = at
		}
	}
	return places
}
