package delta

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/sink"
)

// A receipt is kept in txn actions, which alone outlive log clean-up in a table
// of any protocol version. A txn is a name and a number, and a name stays for
// ever, so no name may hold anything that changes often. Under weir/job/JOB/ there are:
//
//	format                         receiptFormat
//	batch, rows, written...        the numbers that every batch changes
//	offset/SOURCE/TOPIC/PARTITION  each position's offset
//	topic/, origin/, leader/...    the rest of the positions; see positions.go
//	text, text/0, text/1...        the length and bytes of the receipt's JSON form
//	                               without all that, which seldom changes
//	check                          a checksum, which shows that none has been lost
const (
	idPrefix      = "weir/"
	receiptFormat = 2
	// wordBytes keeps every number positive.
	wordBytes = 7
)

func jobPrefix(job string) string { return idPrefix + "job/" + url.PathEscape(job) + "/" }

func wordName(at int) string { return "text/" + strconv.Itoa(at/wordBytes) }

// exchangeNumbers replaces each number of r that has a txn of its own in a format.
func exchangeNumbers(r *sink.Receipt, format int64, exchange func(name string, n int64) int64) {
	for name, n := range map[string]*int64{
		"batch": &r.BatchID, "rows": &r.Rows, "batchRows": &r.BatchRows,
		"written": &r.Totals.Written, "filtered": &r.Totals.Filtered, "rejected": &r.Totals.Rejected,
		"lost": &r.Totals.Lost, "empty": &r.Totals.Empty,
	} {
		*n = exchange(name, *n)
	}
	if format >= 2 {
		r.Totals.Late = exchange("late", r.Totals.Late)
	}
	r.Time = time.UnixMilli(exchange("time", r.Time.UnixMilli())).UTC()
	for k, p := range r.Positions {
		p.Offset = exchange(offsetKind+partitionName(k), p.Offset)
		r.Positions[k] = p
	}
}

// checksum is one number's share of the check, which is the sum of them all.
func checksum(name string, n int64) int64 {
	return int64(crc32.ChecksumIEEE(binary.BigEndian.AppendUint64([]byte(name), uint64(n))))
}

// encodeReceipt returns the version for each application id, in a table that has the stored ones.
func encodeReceipt(receipt *sink.Receipt, stored map[string]int64) (map[string]int64, error) {
	prefix, numbers, check := jobPrefix(receipt.Job), map[string]int64{}, int64(0)
	put := func(name string, n int64) int64 {
		numbers[prefix+name], check = n, check+checksum(name, n)
		return 0
	}
	for id, n := range stored {
		if name, ours := strings.CutPrefix(id, prefix); ours && n != 0 && isOptional(name) {
			numbers[id] = 0
		}
	}
	rest := *receipt
	rest.Positions = maps.Clone(rest.Positions)
	exchangeNumbers(&rest, receiptFormat, put)
	takePositions(&rest, func(name string, n int64) { put(name, n) })
	text, err := json.Marshal(rest)
	put("format", receiptFormat)
	put("text", int64(len(text)))
	for at := 0; at < len(text); at += wordBytes {
		var word [8]byte
		copy(word[:wordBytes], text[at:])
		put(wordName(at), int64(binary.LittleEndian.Uint64(word[:])))
	}
	numbers[prefix+"check"] = check
	return numbers, err
}

// decodeReceipt returns nil if the job has none.
func decodeReceipt(numbers map[string]int64, job string) (*sink.Receipt, error) {
	prefix, check := jobPrefix(job), int64(0)
	get := func(name string, _ int64) int64 {
		n := numbers[prefix+name]
		check += checksum(name, n)
		return n
	}
	want, found := numbers[prefix+"check"]
	format, length := get("format", 0), get("text", 0)
	switch {
	case !found && format == 0:
		return nil, nil
	case format > receiptFormat:
		return nil, fmt.Errorf("the receipt of job %s has format version %d, and this release reads up to %d; upgrade Weir", job, format, receiptFormat)
	}
	var text []byte
	for int64(len(text)) < min(length, int64(wordBytes*len(numbers))) {
		word := binary.LittleEndian.AppendUint64(nil, uint64(get(wordName(len(text)), 0)))
		text = append(text, word[:min(wordBytes, length-int64(len(text)))]...)
	}
	var r sink.Receipt
	if json.Valid(text) {
		if err := r.UnmarshalJSON(text); err != nil {
			return nil, fmt.Errorf("job %s: %w", job, err)
		}
		restorePositions(&r, numbers, prefix, func(name string) { get(name, 0) })
		exchangeNumbers(&r, format, get)
		if format == 1 {
			r.FromVersion1()
		}
		if check == want {
			return &r, nil
		}
	}
	return nil, fmt.Errorf("the receipt of job %s is damaged: some of the table's txn entries under %s have expired or been changed; "+
		"give the job a new name, and run weir adopt to start it at its checkpoint", job, prefix)
}
