package csv

import (
	"bytes"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weir/weir/internal/spark/textconv"
	"github.com/weir/weir/internal/spark/timeformat"
)

// A typeSet is a set of ways in which fields can be read.
type typeSet uint8

const (
	asInteger typeSet = 1 << iota
	// asPoint and asComma are numbers with that decimal separator.
	asPoint
	asComma
	asBoolean
	asDate
	asTimestamp
	asAnything = asTimestamp<<1 - 1
)

// Types tells the types of a [File]'s columns from their values. A column is
// text unless another type keeps every one of them, so 007 and +33 stay as they are.
type Types struct {
	nullValue string
	mark      byte
	// dates and stamps are nil unless a format is set for them.
	dates, stamps *timeformat.Reader
	zone          *textconv.Zone
	columns       []typeColumn
	scratch       []byte
}

type typeColumn struct {
	// fits has the readings that all its values allow, and valued says that it has had one.
	fits   typeSet
	valued bool
}

// NewTypes has seen no value yet.
func NewTypes(c Config) (*Types, error) {
	_, mark, err := c.syntax()
	if err != nil {
		return nil, err
	}
	formats, err := timeformat.Compile(timeformat.Config{Timestamp: c.TimestampFormat, Date: c.DateFormat})
	if err != nil {
		return nil, err
	}
	t := &Types{nullValue: c.NullValue, mark: mark, zone: textconv.NewZone(time.UTC)}
	if c.DateFormat != "" {
		t.dates = formats.Reader("", arrow.FixedWidthTypes.Date32, t.zone)
	}
	if c.TimestampFormat != "" {
		t.stamps = formats.Reader("", arrow.FixedWidthTypes.Timestamp_us, t.zone)
	}
	return t, nil
}

// Add takes in the file's present row. places has the field of each column, or -1.
func (t *Types) Add(f *File, places []int) {
	for len(t.columns) < len(places) {
		t.columns = append(t.columns, typeColumn{fits: asAnything})
	}
	for k, place := range places {
		c := &t.columns[k]
		if c.fits == 0 || place < 0 {
			continue
		}
		text := bytes.TrimSpace(f.scanner.fields[place].text)
		if len(text) == 0 || string(text) == t.nullValue {
			continue
		}
		// A word for null leaves the type to the other values, so that reading it says to set nullValue.
		if fits := t.readingsOf(text, f.sep) & c.fits; fits != 0 || !isNullWord(text) {
			c.fits, c.valued = fits, true
		}
	}
}

func isNullWord(text []byte) bool {
	return slices.ContainsFunc(nullWords, func(word string) bool { return bytes.EqualFold(text, []byte(word)) })
}

// maxExactDigits is how many digits a DOUBLE is sure to keep.
const maxExactDigits = 15

func (t *Types) readingsOf(text []byte, sep string) typeSet {
	unsigned := bytes.TrimPrefix(text, []byte("-"))
	whole := countDigits(unsigned)
	switch {
	case whole > 1 && unsigned[0] == '0' || whole == 0:
	case whole < len(unsigned):
		if fits := t.numberReadings(unsigned, sep); fits != 0 {
			return fits
		}
	case whole <= maxExactDigits:
		return asInteger | asPoint | asComma
	default:
		if _, err := textconv.Int(text, 64); err == nil {
			return asInteger
		}
	}
	if bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false")) {
		return asBoolean
	}
	return t.timeReadings(text)
}

// numberReadings takes a text that starts with a digit, and has something else too.
func (t *Types) numberReadings(text []byte, sep string) (fits typeSet) {
	// Without a decimal separator, 1E5 and 555 123 are more often codes.
	if !bytes.ContainsAny(text, ".,") {
		return 0
	}
	for _, mark := range []byte(".,") {
		var ok bool
		if t.scratch, ok = ungroup(t.scratch[:0], text, mark); !ok || t.mark != 0 && t.mark != mark {
			continue
		}
		_, err := textconv.Float(t.scratch, 64)
		switch {
		case err != nil || text[len(text)-1] == mark:
		case mark == '.':
			fits |= asPoint
		// Where commas part the fields, one in quotes is more often a list.
		case sep != "," || t.mark == ',':
			fits |= asComma
		}
	}
	if sep == "," && t.mark == 0 && bytes.IndexByte(text, '.') < 0 {
		return 0
	}
	return fits
}

func (t *Types) timeReadings(text []byte) (fits typeSet) {
	const dateLength = len(time.DateOnly)
	if t.dates != nil {
		if _, err := t.dates.Text(text); err == nil {
			return asDate
		}
	}
	if t.stamps != nil {
		if _, err := t.stamps.Text(text); err == nil {
			return asTimestamp
		}
	}
	if len(text) < dateLength || countDigits(text) != 4 || text[4] != '-' || text[7] != '-' {
		return 0
	}
	if _, err := textconv.Timestamp(text, t.zone); err != nil {
		return 0
	}
	if len(text) == dateLength && t.dates == nil {
		fits |= asDate
	}
	if t.stamps == nil {
		fits |= asTimestamp
	}
	return fits
}

// inferable has the type of each set of readings, the likeliest first.
var inferable = []struct {
	readings typeSet
	arrow.DataType
}{
	{asInteger, arrow.PrimitiveTypes.Int64},
	{asPoint | asComma, arrow.PrimitiveTypes.Float64},
	{asBoolean, arrow.FixedWidthTypes.Boolean},
	{asDate, arrow.FixedWidthTypes.Date32},
	{asTimestamp, arrow.FixedWidthTypes.Timestamp_us},
}

// Of gives a column's type.
func (t *Types) Of(column int) arrow.DataType {
	for _, one := range inferable {
		if column < len(t.columns) && t.columns[column].valued && t.columns[column].fits&one.readings != 0 {
			return one.DataType
		}
	}
	return arrow.BinaryTypes.String
}

// Holds reports whether a type that [Types.Of] gives keeps all of a column's values.
func (t *Types) Holds(column int, in arrow.DataType) bool {
	for _, one := range inferable {
		if column < len(t.columns) && one.ID() == in.ID() {
			return t.columns[column].fits&one.readings != 0
		}
	}
	return true
}

// DecimalSeparator gives the one that the numbers show, or "" if they show none or both.
func (t *Types) DecimalSeparator() string {
	var shown typeSet
	for _, c := range t.columns {
		if c.fits == asPoint || c.fits == asComma {
			shown |= c.fits
		}
	}
	return map[typeSet]string{asPoint: ".", asComma: ","}[shown]
}
