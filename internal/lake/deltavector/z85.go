package deltavector

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"
)

const z85Digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

var errZ85 = errors.New("its text is not Z85")

// encodeZ85 fills up the last four bytes with zeros.
func encodeZ85(data []byte) string {
	var text []byte
	for chunk := range slices.Chunk(data, 4) {
		var word [4]byte
		copy(word[:], chunk)
		n := binary.BigEndian.Uint32(word[:])
		for unit := uint32(85 * 85 * 85 * 85); unit > 0; unit /= 85 {
			text = append(text, z85Digits[n/unit%85])
		}
	}
	return string(text)
}

func decodeZ85(text string) (data []byte, _ error) {
	for chunk := range slices.Chunk([]byte(text), 5) {
		var n uint64
		for _, c := range chunk {
			digit := strings.IndexByte(z85Digits, c)
			if digit < 0 {
				return nil, errZ85
			}
			n = n*85 + uint64(digit)
		}
		if len(chunk) < 5 || n > math.MaxUint32 {
			return nil, errZ85
		}
		data = binary.BigEndian.AppendUint32(data, uint32(n))
	}
	return data, nil
}
