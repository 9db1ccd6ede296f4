package parquetscan

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	// maxPageBytes and maxPageValues are far above what writers make.
	maxPageBytes, maxPageValues = 1 << 30, 1 << 28
	// A page above trustedPageBytes must fit the size that the footer gives its chunk.
	trustedPageBytes = 16 << 20
	// chunkSlack covers the dictionary's header, which early writers left out of a chunk's size.
	chunkSlack = 100
)

// A page is a decoded data page. It has an entry for each value, null and empty list.
type page struct {
	entries int
	// rep and def are nil where the column's highest level is 0.
	rep, def []byte
	// It has either values, or indexes into the chunk's dictionary.
	indexed bool
	values  values
	indexes []int32
}

// pages reads the pages of one leaf column, a chunk at a time.
type pages struct {
	leaf    *element
	meta    *format.ColumnMetaData
	in      *bufio.Reader
	headers *thrift.Decoder
	// left counts the chunk's entries after the current page.
	left int64

	page
	dictionary values
	// longest is the size of the dictionary's longest entry.
	longest int

	stored, plain []byte
	decoder       decoder
}

// begin moves to the start of a chunk, which it reads bufferBytes at a time.
func (p *pages) begin(file *source, chunk *format.ColumnChunk, bufferBytes int) error {
	m := &chunk.MetaData
	start := m.DataPageOffset
	if m.DictionaryPageOffset > 0 && (m.DictionaryPageOffset < start || start == 0) {
		start = m.DictionaryPageOffset
	}
	switch {
	case chunk.FilePath != "" || len(chunk.EncryptedColumnMetadata) > 0:
		return errors.New("it is encrypted or in another file, and Weir reads neither")
	case m.Type != p.leaf.Type.V:
		return errors.New("the footer gives it two types")
	case start < 0 || start > file.size || m.TotalCompressedSize < 0 || m.TotalCompressedSize > file.size-start:
		return errors.New("the footer places it outside the file")
	}
	length := min(m.TotalCompressedSize+chunkSlack, file.size-start)
	if size := int(min(length, int64(bufferBytes))); p.in == nil || p.in.Size() < size {
		p.in = bufio.NewReaderSize(nil, size)
	}
	p.in.Reset(io.NewSectionReader(file, start, length))
	p.headers = thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(p.in))
	p.meta, p.left, p.entries, p.dictionary = m, m.NumValues, 0, values{}
	return nil
}

// next reads one page of any kind. Only a data page has entries.
func (p *pages) next() error {
	var h format.PageHeader
	if err := p.headers.Decode(&h); err != nil {
		return fmt.Errorf("its header: %w", err)
	}
	stored, size := int64(h.CompressedPageSize), int64(h.UncompressedPageSize)
	if stored < 0 || stored > p.meta.TotalCompressedSize || size < 0 || size > max(trustedPageBytes, p.meta.TotalUncompressedSize) {
		return errors.New("it is larger than its chunk")
	}
	if size > maxPageBytes {
		return fmt.Errorf("it has more than %d bytes", maxPageBytes)
	}
	p.stored, p.entries = resize(p.stored, int(stored)), 0
	if _, err := io.ReadFull(p.in, p.stored); err != nil {
		return err
	}
	if h.CRC != 0 && uint32(h.CRC) != crc32.ChecksumIEEE(p.stored) {
		return errors.New("it does not match its checksum")
	}
	switch h.Type {
	case format.DictionaryPage:
		return p.readDictionary(&h)
	case format.DataPage:
		return p.readV1(&h)
	case format.DataPageV2:
		return p.readV2(&h)
	default:
		return nil
	}
}

func (p *pages) inflate(src []byte, size int32) (_ []byte, err error) {
	if p.meta.Codec == format.Uncompressed {
		return src, nil
	}
	p.plain, err = decompress(p.meta.Codec, p.plain, src, int(size))
	return p.plain, err
}

func (p *pages) readDictionary(h *format.PageHeader) error {
	n := int(h.DictionaryPageHeader.V.NumValues)
	body, err := p.inflate(p.stored, h.UncompressedPageSize)
	if err != nil || n == 0 {
		return err
	}
	if n < 0 {
		return errCount
	}
	if p.leaf.width() > 0 { // such values stay where they are, and the next page goes there
		body = bytes.Clone(body)
	}
	if p.dictionary, err = new(decoder).decode(p.leaf, format.Plain, body, n); err != nil {
		return err
	}
	p.longest = 0
	for i := range n {
		p.longest = max(p.longest, len(p.dictionary.at(i)))
	}
	return nil
}

func (p *pages) count(entries int32) error {
	if entries < 0 || int64(entries) > min(p.left, maxPageValues) {
		return errors.New("it has more values than its chunk")
	}
	p.entries = int(entries)
	p.left -= int64(entries)
	return nil
}

func (p *pages) readV1(h *format.PageHeader) error {
	d := &h.DataPageHeader.V
	if err := p.count(d.NumValues); err != nil || p.entries == 0 {
		return err
	}
	body, err := p.inflate(p.stored, h.UncompressedPageSize)
	if err != nil {
		return err
	}
	if p.rep, body, err = leadingLevels(p.rep, body, d.RepetitionLevelEncoding, p.leaf.rep, p.entries); err != nil {
		return err
	}
	if p.def, body, err = leadingLevels(p.def, body, d.DefinitionLevelEncoding, p.leaf.def, p.entries); err != nil {
		return err
	}
	return p.readValues(d.Encoding, body)
}

func (p *pages) readV2(h *format.PageHeader) error {
	d := &h.DataPageHeaderV2.V
	err := p.count(d.NumValues)
	if err != nil || p.entries == 0 {
		return err
	}
	middle, end := d.RepetitionLevelsByteLength, d.RepetitionLevelsByteLength+d.DefinitionLevelsByteLength
	if middle < 0 || end < middle || end > min(h.CompressedPageSize, h.UncompressedPageSize) {
		return errors.New("its levels do not fit in it")
	}
	if p.leaf.rep > 0 {
		p.rep, err = decodeLevels(p.rep, p.stored[:middle], p.leaf.rep, p.entries)
	}
	if p.leaf.def > 0 && err == nil {
		p.def, err = decodeLevels(p.def, p.stored[middle:end], p.leaf.def, p.entries)
	}
	body := p.stored[end:]
	if compressed := d.IsCompressed.V || !d.IsCompressed.Valid; compressed && err == nil {
		body, err = p.inflate(body, h.UncompressedPageSize-end)
	}
	if err != nil {
		return err
	}
	return p.readValues(d.Encoding, body)
}

// present counts the values among n of the page's entries.
func (p *pages) present(at, n int) int {
	if p.leaf.def == 0 {
		return n
	}
	return bytes.Count(p.def[at:at+n], []byte{p.leaf.def})
}

func (p *pages) readValues(how format.Encoding, body []byte) (err error) {
	p.indexed = how == format.RLEDictionary || how == format.PlainDictionary //nolint:staticcheck // older writers use it
	switch n := p.present(0, p.entries); {
	case n == 0:
	case p.indexed:
		p.indexes, err = decodeIndexes(p.indexes, body, p.dictionary.count, n)
	default:
		p.values, err = p.decoder.decode(p.leaf, how, body, n)
	}
	return err
}
