package workload

import (
	"fmt"
	"math/rand/v2"
)

// Updates first has a row for each of so many keys, and then new versions of random
// ones. A row's version is its record's number.
func Updates(keys int) Workload {
	name := fmt.Sprint("updates-of-", keys)
	return Workload{name, name, "json", "event_id STRING, version BIGINT, country STRING, price DOUBLE", func(dst []byte, r *rand.Rand, i int) []byte {
		return fmt.Appendf(dst, `{"event_id":"%016x","version":%d,"country":"%s","price":%s}`,
			uint64(updatedKey(keys, i))*0x9e3779b97f4a7c15, i, pick(r, countries), price(r))
	}}
}

func updatedKey(keys, i int) int {
	if i < keys {
		return i
	}
	return rand.New(rand.NewPCG(uint64(i), 3)).IntN(keys)
}

// Versions adds up the last version of each key among the first n [Updates].
func Versions(keys, n int) (sum int) {
	last := map[int]int{}
	for i := keys; i < n; i++ {
		last[updatedKey(keys, i)] = i
	}
	for key, version := range last {
		sum += version - key
	}
	return sum + keys*(keys-1)/2
}
