package workload

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
)

const eventSchema = "event_id STRING, user_id BIGINT, event_type STRING, ts TIMESTAMP, country STRING, " +
	"url STRING, user_agent STRING, price DOUBLE, quantity INT, is_mobile BOOLEAN"

// EventColumns declares the columns of [Events] for PostgreSQL.
const EventColumns = "event_id text, user_id bigint, event_type text, ts timestamptz, country text, " +
	"url text, user_agent text, price double precision, quantity integer, is_mobile boolean"

var eventTypes = []string{"view", "click", "search", "add_to_cart", "checkout", "purchase", "login", "logout"}

var userAgents = func() (agents []string) {
	for _, system := range []string{
		"Windows NT 10.0; Win64", "Macintosh; Mac OS X 14", "X11; Linux x86_64", "Linux; Android 15", "iPhone; iPhone OS 18",
	} {
		for version := range 20 {
			agents = append(agents, fmt.Sprintf("Mozilla/5.0 (%s) Browser/%d.%d.%d", system, 110+version, 5000+97*version, 10+version))
		}
	}
	return agents
}()

// A field's value needs no escaping, in JSON or in CSV.
type field struct {
	key, value string
	quoted     bool
}

const (
	userField    = 1
	typeField    = 2
	timeField    = 3
	countryField = 4
	urlField     = 5
	priceField   = 7
)

func event(r *rand.Rand, i int) [10]field {
	return [...]field{
		{"event_id", randomID(r), true},
		{"user_id", strconv.Itoa(r.IntN(KnownUsers)), false},
		{"event_type", pick(r, eventTypes), true},
		{"ts", timestamp(r, i), true},
		{"country", pick(r, countries), true},
		urlField: {"url", "https://shop.example.com/p/" + strconv.Itoa(r.IntN(100_000)) + "?ref=" + strconv.Itoa(r.IntN(50)), true},
		{"user_agent", pick(r, userAgents), true},
		{"price", price(r), false},
		{"quantity", strconv.Itoa(1 + r.IntN(10)), false},
		{"is_mobile", strconv.FormatBool(r.IntN(2) == 0), false},
	}
}

// appendObject writes a JSON object with space after each colon and comma.
func appendObject(dst []byte, fields []field, space string) []byte {
	dst = append(dst, '{')
	for i, f := range fields {
		if i > 0 {
			dst = append(append(dst, ','), space...)
		}
		quote := ""
		if f.quoted {
			quote = `"`
		}
		dst = append(append(append(dst, '"'), f.key...), `":`...)
		dst = append(append(append(append(dst, space...), quote...), f.value...), quote...)
	}
	return append(dst, '}')
}

func appendEvent(dst []byte, r *rand.Rand, i int) []byte {
	fields := event(r, i)
	return appendObject(dst, fields[:], "")
}

func appendShuffled(dst []byte, r *rand.Rand, i int) []byte {
	tidy := event(r, i)
	if r.IntN(10) == 0 {
		tidy[urlField].value += `&q=\"caf\u00e9\"+größe+日本`
	}
	unknown := fmt.Sprintf(`{"flags": [%d, %d, %d], "ab": "%c"}`, r.IntN(10), r.IntN(10), r.IntN(100), 'a'+r.IntN(2))
	fields := append(make([]field, 0, len(tidy)+1), tidy[0], field{key: "context", value: unknown})
	for _, f := range tidy[1:] {
		switch r.IntN(20) {
		case 0: // missing
		case 1:
			fields = append(fields, field{key: f.key, value: "null"})
		default:
			fields = append(fields, f)
		}
	}
	r.Shuffle(len(fields), func(a, b int) { fields[a], fields[b] = fields[b], fields[a] })
	return appendObject(dst, fields, " ")
}

func appendCSVEvent(dst []byte, r *rand.Rand, i int) []byte {
	for j, f := range event(r, i) {
		if j > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, f.value...)
	}
	return dst
}

// WriteEventsCSV writes the values of the first n [Events] as CSV.
func WriteEventsCSV(w io.Writer, n int) error {
	out := bufio.NewWriter(w)
	for _, line := range CSVEvents.Records(n) {
		fmt.Fprintf(out, "%s\n", line)
	}
	return out.Flush()
}
