package expr

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

var (
	errBase64     = errors.New("is not base64")
	errCharset    = errors.New("is not one of UTF-8, US-ASCII, ISO-8859-1, UTF-16, UTF-16BE, UTF-16LE")
	errCharacters = errors.New("does not fit the character set")
	errWide       = errors.New("overflows 64 bits")
)

func init() {
	defineStrict("base64", takes(tBinary), tString, appending(func(dst []byte, s string) []byte {
		// Spark writes MIME's lines of 76 characters.
		const line = 57
		for ; len(s) > line; s = s[line:] {
			dst = append(base64.StdEncoding.AppendEncode(dst, bytesOf(s[:line])), "\r\n"...)
		}
		return base64.StdEncoding.AppendEncode(dst, bytesOf(s))
	}))
	defineStrict("unbase64", takes(tString), tBinary, map1(unbase64))
	define("hex", 1, 1, func(b *binder, args []*node) *node {
		if !args[0].typ.numeric() {
			return b.strict(tString, appending(appendHex), b.textOrBytes(args[0]))
		}
		return b.strict(tString, appending(func(dst []byte, v int64) []byte { return appendInBase(dst, uint64(v), 16, true) }), b.coerce(args[0], tLong))
	})
	defineStrict("unhex", takes(tString), tBinary, map1(func(c *call, s string) (string, error) {
		text, ok := unhex(c.text, s)
		return c.keep(text), failIf(!ok, errNull)
	}))
	defineStrict("conv", takes(tString, tInt, tInt), tString, map3(convertBase))
	defineStrict("is_valid_utf8", takes(tBinary), tBool, pure1(utf8.ValidString))
	defineTyped("encode", takes(tString, tString), recoding(tBinary, charset.encode))
	defineTyped("decode", takes(tBinary, tString), recoding(tString, charset.decode))
}

// unbase64 passes over characters that are not of the alphabet, as Java's MIME decoder does.
func unbase64(c *call, s string) (string, error) {
	digits := stateOf[[]byte](c)
	*digits = (*digits)[:0]
	encoding := base64.RawStdEncoding
	for i := range len(s) {
		if s[i] == '=' {
			encoding = base64.StdEncoding
		}
		if isAlphanumeric(rune(s[i])) || s[i] == '+' || s[i] == '/' || s[i] == '=' {
			*digits = append(*digits, s[i])
		}
	}
	text, err := encoding.AppendDecode(c.text, *digits)
	return c.keep(text), failIf(err != nil, errBase64)
}

func appendHex(dst []byte, s string) []byte {
	const digits = "0123456789ABCDEF"
	for i := range len(s) {
		dst = append(dst, digits[s[i]>>4], digits[s[i]&15])
	}
	return dst
}

// digitValue reads a digit of any base up to 36, and gives more for other bytes.
func digitValue(c byte) byte {
	switch {
	case c-'0' <= 9:
		return c - '0'
	case c|0x20-'a' < 26:
		return c | 0x20 - 'a' + 10
	}
	return 0xFF
}

// unhex takes an odd number of digits as having a leading zero.
func unhex(dst []byte, s string) (_ []byte, ok bool) {
	var v byte
	for i := range len(s) {
		digit := digitValue(s[i])
		if digit > 15 {
			return dst, false
		}
		if v = v<<4 | digit; (len(s)-i)%2 == 1 {
			dst = append(dst, v)
		}
	}
	return dst, true
}

func appendInBase(dst []byte, v uint64, base int, capitals bool) []byte {
	start := len(dst)
	dst = strconv.AppendUint(dst, v, base)
	for i := start; capitals && i < len(dst); i++ {
		if dst[i] >= 'a' {
			dst[i] -= 'a' - 'A'
		}
	}
	return dst
}

// convertBase reads digits for as long as there are any. A negative target base asks for a sign.
func convertBase(c *call, s string, from, to int64) (string, error) {
	s, negative := strings.CutPrefix(strings.Trim(s, " "), "-")
	signed, to := to < 0, max(to, -to)
	if from < 2 || from > 36 || to < 2 || to > 36 || s == "" && !negative {
		return "", errNull
	}
	var v uint64
	for i := 0; i < len(s) && int64(digitValue(s[i])) < from; i++ {
		high, low := bits.Mul64(v, uint64(from))
		if v = low + uint64(digitValue(s[i])); high != 0 || v < low {
			return "", errWide
		}
	}
	switch large := int64(v) < 0; {
	case signed && large:
		v, negative = -v, true
	case !signed && negative && large:
		v = 1<<64 - 1
	case !signed && negative:
		v = -v
	}
	return c.keep(appendInBase(append(c.text, "-"[:oneIf(signed && negative)]...), v, int(to), true)), nil
}

// A charset is UTF-8 if it is the zero value.
type charset struct {
	// below, if set, makes each character below it one byte.
	below rune
	// units, if set, makes it UTF-16, and marked gives it a byte order mark.
	units  unitOrder
	marked bool
}

type unitOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

var charsets = map[string]charset{
	"UTF-8": {}, "US-ASCII": {below: 0x80}, "ISO-8859-1": {below: 0x100},
	"UTF-16": {units: binary.BigEndian, marked: true}, "UTF-16BE": {units: binary.BigEndian}, "UTF-16LE": {units: binary.LittleEndian},
}

func recoding(result *typ, f func(charset, []byte, string) ([]byte, bool)) builder {
	return func(b *binder, args []*node) *node {
		set, ok := charsets[strings.ToUpper(b.constantText(args[1], "character set"))]
		if !ok {
			b.fail("the character set %v", errCharset)
		}
		return b.strict(result, map1(func(c *call, s string) (string, error) {
			if set == (charset{}) {
				return s, failIf(!utf8.ValidString(s), errNotUTF8)
			}
			text, ok := f(set, c.text, s)
			return c.keep(text), failIf(!ok, errCharacters)
		}), args[0])
	}
}

func (set charset) encode(dst []byte, s string) (_ []byte, ok bool) {
	if set.marked && s != "" {
		dst = append(dst, 0xFE, 0xFF)
	}
	for _, r := range s {
		switch high, low := utf16.EncodeRune(r); {
		case r < set.below:
			dst = append(dst, byte(r))
		case set.units == nil:
			return dst, false
		case r > 0xFFFF:
			dst = set.units.AppendUint16(set.units.AppendUint16(dst, uint16(high)), uint16(low))
		default:
			dst = set.units.AppendUint16(dst, uint16(r))
		}
	}
	return dst, true
}

func (set charset) decode(dst []byte, s string) (_ []byte, ok bool) {
	if set.units == nil {
		for i := range len(s) {
			if rune(s[i]) >= set.below {
				return dst, false
			}
			dst = utf8.AppendRune(dst, rune(s[i]))
		}
		return dst, true
	}
	if set.marked && strings.HasPrefix(s, "\xFF\xFE") {
		s, set.units = s[2:], binary.LittleEndian
	} else if set.marked {
		s = strings.TrimPrefix(s, "\xFE\xFF")
	}
	for ; len(s) >= 2; s = s[2:] {
		r := rune(set.units.Uint16(bytesOf(s)))
		if utf16.IsSurrogate(r) {
			if s = s[2:]; len(s) < 2 {
				return dst, false
			}
			if r = utf16.DecodeRune(r, rune(set.units.Uint16(bytesOf(s)))); r == utf8.RuneError {
				return dst, false
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst, s == ""
}
