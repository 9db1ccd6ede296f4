package workload

import (
	"math/rand/v2"
	"strconv"
	"time"
)

const (
	// One record in repeatEvery repeats one of the repeatReach before it.
	repeatEvery = 10
	repeatReach = 10_000
)

var devices = []string{"phone", "tablet", "laptop", "desktop", "tv"}

// appendRepeat seeds each event with its number, so that it can be made again.
func appendRepeat(dst []byte, r *rand.Rand, i int) []byte {
	if i%repeatEvery == repeatEvery-1 {
		if i -= 1 + r.IntN(min(i, repeatReach)); i%repeatEvery == repeatEvery-1 {
			i--
		}
	}
	return appendEvent(dst, rand.New(rand.NewPCG(uint64(i), 2)), i)
}

func login(r *rand.Rand, i int) [3]field {
	return [...]field{
		{"user_id", strconv.Itoa(r.IntN(KnownUsers)), false},
		{"device", pick(r, devices), true},
		{"login_ts", timestamp(r, i), true},
	}
}

func appendLogin(dst []byte, r *rand.Rand, i int) []byte {
	fields := login(r, i)
	return appendObject(dst, fields[:], "")
}

func appendKey(dst []byte, r *rand.Rand, i int) []byte {
	return appendObject(dst, []field{{"event_id", randomID(r), true}, {"ts", timestamp(r, i), true}}, "")
}

// Distinct counts the different records among the first n [Repeats].
func Distinct(n int) int { return n - n/repeatEvery }

// PricedFrom counts those of the first n [Events] whose price is at least least.
func PricedFrom(n int, least float64) (count int) {
	r := newRand()
	for i := range n {
		if event(r, i)[priceField].typed().(float64) >= least {
			count++
		}
	}
	return count
}

// Pairs counts the pairs, among the first n [Events] and the first n [Logins],
// that have one user and are at most within apart.
func Pairs(n int, within time.Duration) (count int) {
	logins, r := map[string][]time.Time{}, newRand()
	for i := range n {
		l := login(r, i)
		logins[l[0].value] = append(logins[l[0].value], l[2].typed().(time.Time))
	}
	r = newRand()
	for i := range n {
		e := event(r, i)
		at := e[timeField].typed().(time.Time)
		for _, t := range logins[e[userField].value] {
			if t.Sub(at).Abs() <= within {
				count++
			}
		}
	}
	return count
}

// ClosedBefore gives a time before which every minute of the first n [Events] is
// closed by a watermark with that delay, whichever partitions it follows.
func ClosedBefore(n int, delay time.Duration) time.Time {
	return firstTime.Add(time.Duration(n)*Interval - delay - time.Minute).Truncate(time.Minute)
}

// Minutes counts the different minutes, countries and types among the first n
// [Events] that are before a time.
func Minutes(n int, before time.Time) int {
	groups, r := map[[3]string]bool{}, newRand()
	for i := range n {
		if e := event(r, i); e[timeField].typed().(time.Time).Before(before) {
			groups[[3]string{e[timeField].value[:len("2006-01-02T15:04")], e[countryField].value, e[typeField].value}] = true
		}
	}
	return len(groups)
}

// Users counts the different ones among the first n [Events].
func Users(n int) int {
	users, r := map[string]bool{}, newRand()
	for i := range n {
		users[event(r, i)[userField].value] = true
	}
	return len(users)
}
