package workload

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
)

// KnownUsers is how many different users [Events] draw from.
const KnownUsers = 1_000_000

var plans = []string{"free", "basic", "plus", "business"}

type user struct {
	ID       int64     `parquet:"user_id"`
	Name     string    `parquet:"name"`
	Plan     string    `parquet:"plan,dict"`
	Age      int32     `parquet:"age"`
	SignedUp time.Time `parquet:"signed_up,timestamp(microsecond)"`
}

// WriteUsers writes a Parquet file with the users from 0 up to n, in no order.
// Each name has about 12 letters, and then some more as padding.
func WriteUsers(path string, n, padding int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := parquet.NewGenericWriter[user](file, parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(1<<18))
	r, pad := newRand(), strings.Repeat("x", padding)
	var some []user
	for i, id := range r.Perm(n) {
		some = append(some, user{
			ID: int64(id), Name: "user " + strconv.FormatUint(uint64(r.Uint32()), 36) + pad, Plan: pick(r, plans),
			Age: 18 + r.Int32N(60), SignedUp: firstTime.Add(-time.Duration(r.IntN(100_000_000)) * time.Second),
		})
		if err == nil && (len(some) == 1024 || i == n-1) {
			_, err = out.Write(some)
			some = some[:0]
		}
	}
	return errors.Join(err, out.Close(), file.Close())
}
