package transform

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

// A recipe is a hash of all that has been done to the rows so far. A step with
// state keeps that of its input, and so notices an edit before it. Windows and
// delays are left out, since state survives edits to those.
type recipe string

// from gives the recipe of the rows of some sources.
func (r *recipe) from(sources []string) string {
	own := *r
	own.add(strings.Join(slices.Sorted(slices.Values(sources)), "\n"))
	return string(own)
}

func (r *recipe) add(text string) {
	if text == "" {
		return
	}
	*r = recipe(fmt.Sprintf("%016x", xxh3.HashString(string(*r)+text)))
}

// addStep adds a step and the parameters that it names. A query adds its own parts.
func (r *recipe) addStep(s Step, params map[string]string) {
	if s.Watermark != nil {
		return
	}
	if s.Query != "" {
		s = Step{From: s.From}
	}
	if s.Dedup != nil {
		s.Dedup = &Dedup{Key: s.Dedup.Key}
	}
	if s.Join != nil {
		join := *s.Join
		join.Window, s.Join = Window{}, &join
	}
	text, _ := json.Marshal(s) // strings and numbers always encode
	r.addWithParams(string(text), params)
}

func (r *recipe) addWithParams(text string, params map[string]string) {
	r.add(text)
	r.addParams(text, params)
}

// addParams adds the values of those that a text names.
func (r *recipe) addParams(text string, params map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if strings.Contains(text, ":"+name) {
			r.add(name + "=" + params[name])
		}
	}
}
