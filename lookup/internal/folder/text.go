package folder

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"

	"golang.org/x/text/encoding/ianaindex"

	"github.com/weir/weir/internal/storage/textfile"
	"github.com/weir/weir/source/decode/prepare"
)

// readBytes is the size of a read that is worth a request to an object store.
const readBytes = 4 << 20

// otherFormats has the first bytes of files that are taken for text by mistake.
var otherFormats = map[string]string{
	"PAR1":             "it is a Parquet file; read it as parquet",
	"PK\x03\x04":       "it is a ZIP archive or an Excel workbook; unpack it, or save it as CSV",
	"\xd0\xcf\x11\xe0": "it is an Excel workbook; save it as CSV",
	"\x28\xb5\x2f\xfd": "it is compressed with zstd; unpack it, or use gzip",
}

// Text gives a file as UTF-8, unpacked if it is gzip. A byte order mark tells
// its encoding, unless one is named.
func (f File) Text(encoding string) (io.Reader, error) {
	raw := bufio.NewReaderSize(io.NewSectionReader(f, 0, f.Size), int(min(f.Size, readBytes)))
	start, err := raw.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if what := otherFormats[string(start)]; what != "" {
		return nil, errors.New(what)
	}
	var r io.Reader = raw
	if bytes.HasPrefix(start, []byte("\x1f\x8b")) {
		unpacked, err := gzip.NewReader(raw)
		if err != nil {
			return nil, err
		}
		r = unpacking{unpacked}
	}
	if encoding != "" {
		name, err := prepare.EncodingName(encoding)
		if err != nil {
			return nil, err
		}
		if set, err := ianaindex.IANA.Encoding(name); err == nil && name != "UTF-8" {
			r = set.NewDecoder().Reader(r)
		}
	}
	text := bufio.NewReader(textfile.NewReader(r))
	if start, _ := text.Peek(4); bytes.IndexByte(start, 0) >= 0 {
		return nil, errors.New("it starts with a zero byte, as UTF-16 and binary files do; set encoding, such as UTF-16LE, or save it as UTF-8")
	}
	return text, nil
}

// unpacking keeps a file that was cut short from looking like a connection that was.
type unpacking struct{ io.Reader }

func (u unpacking) Read(into []byte) (int, error) {
	n, err := u.Reader.Read(into)
	if err == io.ErrUnexpectedEOF { //nolint:errorlint // one that is wrapped is the store's
		err = errors.New("its gzip stream is cut short")
	}
	return n, err
}
