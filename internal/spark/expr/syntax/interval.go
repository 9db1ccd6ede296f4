package syntax

import (
	"math/big"
	"regexp"
	"slices"
	"strings"
)

// A Unit is a field of an interval's type.
type Unit uint8

// The units, from the longest.
const (
	Year Unit = iota
	Month
	Day
	Hour
	Minute
	Second
)

var (
	unitNames = []string{"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"}
	unitSizes = [...]int64{12, 1, 86_400e6, 3600e6, 60e6, 1e6}
)

func (u Unit) String() string { return unitNames[u] }

// Size gives Year and Month in months, and the others in microseconds.
func (u Unit) Size() int64 { return unitSizes[u] }

// A Span is the value of an interval, in months or in microseconds.
type Span struct {
	Count    int64
	From, To Unit
}

// UnitOf reads a name such as DAY or weeks. It gives the field that the unit
// counts towards, and its size.
func UnitOf(name string) (u Unit, size int64, ok bool) {
	switch name = strings.TrimSuffix(strings.ToUpper(name), "S"); name {
	case "WEEK":
		return Day, 7 * Day.Size(), true
	case "MILLISECOND":
		return Second, 1000, true
	case "MICROSECOND":
		return Second, 1, true
	}
	i := slices.Index(unitNames, name)
	return Unit(max(i, 0)), unitSizes[max(i, 0)], i >= 0
}

func (p *parser) atAmount(ahead int) bool {
	signed := p.peek(ahead).is("-", "+")
	if signed {
		ahead++
	}
	t := p.peek(ahead)
	return t.kind == quoted && !signed || (t.kind == numeral || t.kind == quoted) && p.atUnit(ahead+1)
}

func (p *parser) atUnit(ahead int) bool {
	_, _, ok := UnitOf(p.peek(ahead).text)
	return ok && p.peek(ahead).kind == word
}

func (p *parser) interval() *Node {
	n := p.node(Interval, p.next().pos, "")
	var words []string // amounts and units in turn
	for p.atAmount(0) && (p.atUnit(1) || p.atUnit(2) && p.peek(0).kind == symbol) {
		negative := p.peek(0).is("-")
		p.accept("-", "+")
		amount := strings.TrimSpace(p.next().text)
		if negative {
			amount = strings.TrimPrefix("-"+amount, "--")
		}
		words = append(words, amount, p.next().text)
	}
	switch {
	case words == nil:
		words = spanWords(p.next().text)
	case len(words) == 2 && p.accept("TO"):
		words = rangeWords(words[0], words[1], p.name())
	}
	if reason := n.Span.sum(words); reason != "" {
		p.fail(n.Pos, "%s", reason)
	}
	return n
}

// ParseSpan reads an interval's text, such as 1 hour 30 minutes.
func ParseSpan(text string) (s Span, ok bool) {
	reason := s.sum(spanWords(text))
	return s, reason == ""
}

func spanWords(text string) []string {
	return strings.Fields(strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(text)), "INTERVAL "))
}

// rangeWords spells '1 02:03' DAY TO MINUTE as 1 DAY 02 HOUR 03 MINUTE, or gives nil.
func rangeWords(text, first, last string) (words []string) {
	from, to := slices.Index(unitNames, strings.ToUpper(first)), slices.Index(unitNames, strings.ToUpper(last))
	if from < 0 || to <= from {
		return nil
	}
	sign := text[:len(text)-len(strings.TrimLeft(text, "+-"))]
	rest := text[len(sign):]
	for u := from; u <= to; u++ {
		part := rest
		if u < to {
			part, rest, _ = strings.Cut(rest, "-- ::"[u:u+1])
		}
		whole, _, _ := strings.Cut(part, ".")
		if limit := [...]string{"", "12", "", "24", "60", "60"}[u]; u > from && (len(whole) > 2 || len(whole) == 2 && whole >= limit) {
			return nil
		}
		words = append(words, sign+part, unitNames[u])
	}
	return words
}

var amountForm = regexp.MustCompile(`^[+-]?\d{1,19}(\.\d{0,9})?$`)

func (s *Span) sum(words []string) (reason string) {
	const form = "write an interval like INTERVAL 90 MINUTES, INTERVAL '1 day 2 hours' or INTERVAL '1 02:03' DAY TO MINUTE"
	if len(words) == 0 || len(words)%2 != 0 {
		return form
	}
	total := new(big.Rat)
	s.From = Second
	for pair := range slices.Chunk(words, 2) {
		u, size, ok := UnitOf(pair[1])
		if !ok || !amountForm.MatchString(pair[0]) {
			return form
		}
		if strings.Contains(pair[0], ".") && size != Second.Size() {
			return "only the seconds of an interval may have a fraction"
		}
		amount, _ := new(big.Rat).SetString(strings.TrimSuffix(pair[0], ".") + "e0")
		total.Add(total, amount.Mul(amount, big.NewRat(size, 1)))
		s.From, s.To = min(s.From, u), max(s.To, u)
	}
	count := new(big.Int).Quo(total.Num(), total.Denom())
	switch s.Count = count.Int64(); {
	case s.From <= Month && s.To > Month:
		return "one interval cannot mix years or months with shorter units; add two intervals in turn"
	case !count.IsInt64() || s.To <= Month && s.Count != int64(int32(s.Count)):
		return "the interval is out of range"
	}
	return ""
}
