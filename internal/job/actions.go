package job

import (
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/job/keys"
	"github.com/weir/weir/preaction"
)

var whens = map[string]preaction.When{"run": preaction.EachRun, "once": preaction.Once, "batch": preaction.EachBatch}

func (l *loader) buildActions() {
	config := preaction.Config{Params: l.Expander.Lookup, Logger: l.Logger}
	config.Pre = l.actions(l.spec.PreActions, config, func(c *preaction.Config) *[]preaction.Action { return &c.Pre })
	config.Post = l.actions(l.spec.PostActions, config, func(c *preaction.Config) *[]preaction.Action { return &c.Post })
	enabled := func(a preaction.Action) bool { return !a.Disabled }
	if !slices.ContainsFunc(slices.Concat(config.Pre, config.Post), enabled) {
		return
	}
	hook, err := preaction.New(config)
	if err != nil {
		l.reportAll(&l.spec, err)
		return
	}
	l.job.Query.Hook = hook
}

// actions returns those without a mistake. It tries each alone, in the list
// that it belongs to, so that an error has its line.
func (l *loader) actions(specs []actionSpec, base preaction.Config, list func(*preaction.Config) *[]preaction.Action) []preaction.Action {
	var actions []preaction.Action
	for i := range specs {
		action, ok := l.action(&specs[i])
		if !ok {
			continue
		}
		alone := preaction.Config{Params: base.Params, Logger: base.Logger}
		*list(&alone) = []preaction.Action{action}
		if _, err := preaction.New(alone); err != nil {
			l.reportAll(&specs[i], err)
			continue
		}
		actions = append(actions, action)
	}
	return actions
}

func (l *loader) action(s *actionSpec) (a preaction.Action, ok bool) {
	c := l.connection(&s.Connection, true)
	if !l.exactlyOne(s, "sql, file or call", &s.SQL, &s.File, &s.Call) {
		return a, false
	}
	l.onlyWith(&s.Args, l.Given(&s.Call), "call")
	l.refuseReferences(&s.SQL, s.SQL)
	if c == nil || !l.Sound(keys.Fields(s)...) {
		return a, false
	}
	return preaction.Action{
		Database: c.database, SQL: s.SQL, File: l.path(&s.File), Call: s.Call, Args: l.args(s),
		When: whens[s.When], IgnoreError: s.IgnoreError, Disabled: !s.Enabled,
		NoTransaction: !s.Transactional, Timeout: s.Timeout,
	}, true
}

// reference finds ${NAME}. Its first group is the start of a dollar quote, as
// in PostgreSQL's array literal $${a}$$, which is no reference.
var reference = regexp.MustCompile(`(\$\w*)?\$\{([\pL_][\pL\pN_]*)[:}]`)

func (l *loader) refuseReferences(field any, sql string) {
	for _, m := range reference.FindAllStringSubmatch(sql, -1) {
		if m[1] == "" {
			l.Errorf(field, "${%s} is not replaced in SQL; write :%[1]s, without quotes, and it is bound as a value", m[2])
			return
		}
	}
}

// args keeps a parameter's value from being read as a name to bind.
func (l *loader) args(s *actionSpec) []any {
	args := slices.Clone(s.Args)
	for i, arg := range args {
		if text, isText := arg.(string); isText && strings.HasPrefix(text, ":") && !strings.HasPrefix(l.Origin(&s.Args[i]).Node.Text, ":") {
			args[i] = ":" + text
		}
	}
	return args
}
