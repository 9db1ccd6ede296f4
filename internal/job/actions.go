package job

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/job/keys"
	"github.com/weir/weir/preaction"
)

var whens = map[string]preaction.When{"run": preaction.EachRun, "once": preaction.Once, "batch": preaction.EachBatch}

func (l *loader) buildActions() {
	config := l.actionConfig()
	enabled := func(a preaction.Action) bool { return !a.Disabled }
	if !slices.ContainsFunc(slices.Concat(config.Pre, config.Post), enabled) {
		return
	}
	hook, err := preaction.New(config)
	if err == nil {
		l.job.Query.Hook = hook
	} else if !l.blameActions() {
		// Only the order of the actions is at fault.
		l.reportAll(l.given(&l.spec.PreActions, &l.spec.PostActions)[0], err)
	}
}

// actionConfig leaves out the actions that have a mistake in their keys.
func (l *loader) actionConfig() preaction.Config {
	actions := func(specs []actionSpec) (list []preaction.Action) {
		for i := range specs {
			if a, ok := l.action(&specs[i]); ok {
				list = append(list, a)
			}
		}
		return list
	}
	return preaction.Config{Pre: actions(l.spec.PreActions), Post: actions(l.spec.PostActions), Params: l.bound, Logger: l.Logger}
}

// blameActions tries each action alone, so that an error has its line.
// It reports whether any failed.
func (l *loader) blameActions() (found bool) {
	alone := preaction.Config{Params: l.bound, Logger: l.Logger}
	try := func(specs []actionSpec, list *[]preaction.Action) {
		for i := range specs {
			s := &specs[i]
			a, ok := l.action(s)
			if !ok {
				continue
			}
			*list = []preaction.Action{a}
			if _, err := preaction.New(alone); err != nil {
				l.reportAll(l.given(&s.SQL, &s.File, &s.Call)[0], err)
				found = true
			}
		}
		*list = nil
	}
	try(l.spec.PreActions, &alone.Pre)
	try(l.spec.PostActions, &alone.Post)
	return found
}

func (l *loader) action(s *actionSpec) (a preaction.Action, ok bool) {
	c := l.connection(&s.Connection, databaseConnection)
	if !l.exactlyOne(s, "sql, file or call", &s.SQL, &s.File, &s.Call) {
		return a, false
	}
	l.onlyWith(&s.Args, l.Given(&s.Call), "call")
	if c == nil || !l.Sound(keys.Fields(s)...) {
		return a, false
	}
	return preaction.Action{
		Database: c.database, SQL: s.SQL, File: l.path(&s.File), Call: s.Call, Args: l.args(s),
		When: whens[s.When], IgnoreError: s.IgnoreError, Disabled: !s.Enabled,
		NoTransaction: !s.Transactional, Timeout: s.Timeout,
	}, true
}

// args keeps a parameter whose value looks like :NAME from being read as a name,
// by binding the value under a name of its own.
func (l *loader) args(s *actionSpec) []any {
	args := slices.Clone(s.Args)
	for i, arg := range args {
		if text, isText := arg.(string); isText && strings.HasPrefix(text, ":") && text != l.Origin(&s.Args[i]).Node.Text {
			name := fmt.Sprint("_argument", len(l.arguments))
			l.arguments[name], args[i] = text, ":"+name
		}
	}
	return args
}

// bound gives the value of :NAME.
func (l *loader) bound(name string) (string, bool) {
	if value, found := l.arguments[name]; found {
		return value, true
	}
	return l.Expander.Lookup(name)
}
