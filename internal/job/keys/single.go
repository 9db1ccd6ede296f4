package keys

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/job/document"
	"github.com/weir/weir/internal/suggest"
	"github.com/weir/weir/internal/units"
)

// single fills a field that takes one value, or a list written with commas.
func (d *Decoder) single(o *Origin, k key, v reflect.Value) {
	field := v.Addr().Interface()
	isLiteral := v.Kind() == reflect.Interface
	if isLiteral && o.Node.Kind == document.Null && (o.Node.Text != "" || !o.Node.Bare) {
		return
	}
	text, err := d.text(o, k, v.Type())
	switch {
	case err != nil:
		d.Errorf(field, "%v", err)
	case isLiteral:
		v.Set(reflect.ValueOf(literal(text, o.Node.Bare && text == o.Node.Text)))
	default:
		if err := setText(v, text, k); err != nil {
			d.Errorf(field, "%s %v", describe(o, k), err)
		}
	}
}

// literal gives a type only to text that loses nothing by it, unlike 007 or 1.10.
func literal(text string, bare bool) any {
	if !bare {
		return text
	}
	if strings.EqualFold(text, "true") || strings.EqualFold(text, "false") {
		return strings.EqualFold(text, "true")
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && strconv.FormatInt(n, 10) == text {
		return n
	}
	x, err := strconv.ParseFloat(text, 64)
	if shortest := strconv.FormatFloat(x, 'f', -1, 64); err == nil && strings.Contains(text, ".") &&
		(shortest == text || shortest+".0" == text) {
		return x
	}
	return text
}

func (d *Decoder) text(o *Origin, k key, t reflect.Type) (text string, err error) {
	n := o.Node
	switch {
	case n.Kind == document.Mapping && t == reflect.TypeFor[JSON]():
		return d.toJSON(n, k)
	case n.Kind == document.Null && n.Text == "":
		return "", errors.New("has no value; give one, in quotes if it starts with # or &, or remove the key")
	case n.Kind == document.Null:
		return "", errors.New("YAML reads this value as null; put it in quotes if it is text, or remove the key")
	case n.Kind != document.Scalar:
		return "", fmt.Errorf("needs a single value, and has %s; if this is text, put it in quotes", n.Kind)
	case k.has("sql"):
		return n.Text, nil
	}
	if o.Parts, err = d.Expander.Expand(n.Position, n.Text); err != nil {
		return "", err
	}
	if o.Parts.HasSecret() && !k.has("secret") {
		return "", errors.New("${file:PATH} reads a secret, and this key's value is shown in logs and status; use ${NAME} here")
	}
	return o.Parts.String(), nil
}

// describe names a value as the file has it, so no parameter's value is shown.
func describe(o *Origin, k key) string {
	switch {
	case k.has("secret"):
		return "the value"
	case o.Node.Text != o.Parts.String():
		return "the value of " + Quote(o.Node.Text)
	}
	return Quote(o.Node.Text)
}

// toJSON writes every scalar as a string, unless the key is typed.
func (d *Decoder) toJSON(n *document.Node, k key) (string, error) {
	var members []string
	switch n.Kind {
	case document.Null:
		return "null", nil
	case document.Scalar:
		if k.has("typed") && n.Bare && json.Valid([]byte(n.Text)) {
			return n.Text, nil
		}
		text, err := d.text(&Origin{Node: n}, k, nil)
		// Only curly quotes outlive YAML's parser.
		quoted, _ := json.Marshal(strings.Trim(text, "“”„‘’"))
		return string(quoted), err
	case document.List:
		for _, item := range n.Items {
			member, err := d.toJSON(item, k)
			if err != nil {
				return "", err
			}
			members = append(members, member)
		}
		return "[" + strings.Join(members, ",") + "]", nil
	}
	for _, p := range n.Pairs {
		name := &document.Node{Position: p.Position, Kind: document.Scalar, Text: p.Key}
		value := p.Value
		// To YAML, 0:23 without a space is a key that has no value.
		if before, after, found := strings.Cut(p.Key, ":"); found && value.Kind == document.Null {
			name.Text, value = before, &document.Node{Position: p.Position, Kind: document.Scalar, Text: after}
		}
		left, errName := d.toJSON(name, k)
		right, errValue := d.toJSON(value, k)
		if err := cmp.Or(errName, errValue); err != nil {
			return "", err
		}
		members = append(members, left+":"+right)
	}
	return "{" + strings.Join(members, ",") + "}", nil
}

// setText converts text to the type of v. An error reads on from a name for the text.
func setText(v reflect.Value, text string, k key) (err error) {
	var n int64
	switch field := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return field.UnmarshalText([]byte(text))
	case *string:
		*field, err = parseWord(text, k)
		return err
	case *JSON:
		text, err = parseWord(text, k)
		*field = JSON(text)
		return err
	case *[]string:
		*field, err = parseList(text, k)
		return err
	case *bool:
		*field, err = parseBool(text)
		return err
	case *float64:
		*field, err = parseFloat(text, k)
		return err
	case *time.Duration:
		*field, err = units.ParseDuration(text)
		n = int64(*field)
		if _, notBare := strconv.ParseFloat(strings.TrimSpace(text), 64); notBare == nil && n > 0 && k.has("unit") {
			return errors.New("has no unit; write it like 30s, 10m or 1h")
		}
	case *Size:
		n, err = units.ParseSize(text)
	default:
		n, err = parseInt(text, v.Type().Bits())
	}
	if err == nil && n <= 0 && k.has("positive") {
		return errNotPositive
	}
	v.SetInt(n)
	return err
}

var errNotPositive = errors.New("is not above zero; give a larger value, or remove the key")

func parseWord(text string, k key) (string, error) {
	words := k.list("enum")
	for _, word := range words {
		if Fold(word) == Fold(text) {
			return word, nil
		}
	}
	switch {
	case len(words) > 0:
		return "", fmt.Errorf("is not one of %s%s", strings.Join(words, ", "), suggest.DidYouMean(text, words))
	case strings.TrimSpace(text) == "" && !k.has("empty"):
		return "", errors.New("is empty; give a value, or remove the key")
	}
	return text, nil
}

func parseList(text string, k key) ([]string, error) {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		word, err := parseWord(item, k)
		if err != nil {
			return nil, fmt.Errorf("has an entry that %w", err)
		}
		items = append(items, word)
	}
	if len(items) == 0 {
		return nil, errors.New("is empty; give a value, or remove the key")
	}
	return items, nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("is neither true nor false")
}

// parseInt reads decimal digits, whatever zeros lead them.
func parseInt(text string, bits int) (int64, error) {
	n, err := strconv.ParseInt(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 10, bits)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, errors.New("is too large")
	case err != nil:
		return 0, errors.New("is not a whole number; write it like 1000000 or 1_000_000")
	}
	return n, nil
}

func parseFloat(text string, k key) (float64, error) {
	x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	switch {
	case err != nil || math.IsNaN(x) || math.IsInf(x, 0):
		return 0, errors.New("is not a number; write it like 100 or 0.5")
	case x <= 0 && k.has("positive"):
		return 0, errNotPositive
	}
	return x, nil
}
