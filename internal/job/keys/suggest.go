package keys

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/job/document"
	"github.com/weir/weir/internal/redact"
	"github.com/weir/weir/internal/suggest"
)

// maxSuggestions keeps a file of nothing but mistakes quick to refuse.
const maxSuggestions = 200

// unknown reports a key that the struct lacks, and returns the key it suggests.
func (d *Decoder) unknown(p document.Pair, parent key, known []key, inline, afterSecret bool) string {
	if p.Value.Kind == document.Null && inline {
		const hint = "inside {…} a comma ends a value, and a colon needs a space after it; put such a value in quotes"
		if afterSecret {
			// The key may be the rest of a password.
			d.Report(p.Position, "unknown key without a value: %s", hint)
			return ""
		}
		d.Report(p.Position, "unknown key %s without a value: %s", Quote(p.Key), hint)
		return ""
	}
	if len(d.problems) > maxSuggestions {
		d.Report(p.Position, "unknown key %s in %s", Quote(p.Key), parent.name)
		return ""
	}
	meant, advice := d.suggest(p.Key, parent.name, known)
	d.Report(p.Position, "unknown key %s in %s; %s", Quote(p.Key), parent.name, advice)
	return meant
}

func (d *Decoder) suggest(name, parent string, known []key) (meant, advice string) {
	var names []string
	for _, k := range known {
		if slices.ContainsFunc(k.list("like"), func(like string) bool { return Fold(like) == Fold(name) }) {
			return k.name, fmt.Sprintf("did you mean %q?", k.name)
		}
		// A name that has the prefix's word, as Spark's kafkaConsumer.pollTimeoutMs, has not lost it.
		if k.has("prefix") && strings.Contains(name, ".") && !strings.Contains(Fold(name), Fold(strings.TrimSuffix(k.name, "."))) {
			return "", "did you mean " + Quote(k.name+name) + "?"
		}
		names = append(names, k.title())
	}
	var homes []string
	beside := false
	for _, p := range places("", d.root) {
		if _, found := match(p.keys, name); found && p.name == "" {
			return "", "it belongs at the top level, so check its indentation"
		} else if found && !slices.Contains(homes, p.name) {
			_, holdsParent := match(p.keys, parent)
			homes, beside = append(homes, p.name), beside || holdsParent
		}
	}
	homes = likeliest(homes, known)
	const mostListed = 15
	switch meant = suggest.Nearest(name, names); {
	case meant != "":
		return meant, fmt.Sprintf("did you mean %q?", meant)
	case beside:
		return homes[0], fmt.Sprintf("it belongs beside %s and not inside it, so check its indentation", parent)
	case len(homes) > 0:
		return homes[0], "it belongs under " + strings.Join(homes, " or ")
	case len(names) > mostListed:
		return "", "docs/job-file.md lists the keys"
	}
	return "", "the keys there are " + strings.Join(names, ", ")
}

const maxQuoted = 80

// Quote shows the start of a user's text in a message, without the password if it is a URL.
func Quote(text string) string {
	text = redact.URL(text)
	if len(text) > maxQuoted {
		return strconv.Quote(strings.ToValidUTF8(text[:maxQuoted], "")) + "…"
	}
	return strconv.Quote(text)
}

// likeliest keeps the sections with a heading apart from those that share their
// names. They count where their own keys are known, and else only if no other does.
func likeliest(homes []string, known []key) []string {
	var below []string
	for _, k := range known {
		if heading := k.field.Tag.Get("heading"); heading != "" && slices.Contains(homes, heading) {
			below = append(below, k.name)
		}
	}
	plain := slices.DeleteFunc(slices.Clone(homes), func(home string) bool { return strings.Contains(home, ".") })
	switch {
	case len(below) > 0:
		return below
	case len(plain) > 0:
		return plain
	}
	return homes
}
