package workload

import (
	"fmt"
	"math/rand/v2"
)

const orderSchema = "order_id STRING, ts TIMESTAMP, " +
	"customer STRUCT<id: BIGINT, email: STRING, address: STRUCT<country: STRING, zip: STRING>>, " +
	"items ARRAY<STRUCT<sku: STRING, quantity: INT, price: DECIMAL(12,2)>>, tags MAP<STRING, STRING>"

var tags = []struct {
	key    string
	values []string
}{
	{"channel", []string{"web", "app", "store", "phone"}},
	{"promo", []string{"none", "spring", "summer", "vip"}},
	{"tier", []string{"basic", "plus", "gold", "pro"}},
}

func appendOrder(dst []byte, r *rand.Rand, i int) []byte {
	customer := r.IntN(1_000_000)
	dst = fmt.Appendf(dst, `{"order_id":"%s","ts":"%s",`, randomID(r), timestamp(r, i))
	dst = fmt.Appendf(dst, `"customer":{"id":%d,"email":"u%[1]d@example.com","address":{"country":"%s","zip":"%05d"}},`,
		customer, pick(r, countries), r.IntN(100_000))

	dst = append(dst, `"items":[`...)
	for n := range 1 + r.IntN(5) {
		if n > 0 {
			dst = append(dst, ',')
		}
		dst = fmt.Appendf(dst, `{"sku":"SKU-%05d","quantity":%d,"price":%s}`, r.IntN(100_000), 1+r.IntN(10), price(r))
	}

	var chosen []field
	for _, tag := range tags[:r.IntN(len(tags)+1)] {
		chosen = append(chosen, field{tag.key, pick(r, tag.values), true})
	}
	dst = appendObject(append(dst, `],"tags":`...), chosen, "")
	return append(dst, '}')
}
