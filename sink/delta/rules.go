package delta

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/lake/deltaschema"
	"github.com/weir/weir/internal/rows/reshape"
	"github.com/weir/weir/internal/spark/expr"
)

// Keys of a column's metadata.
const (
	invariantKey, generationKey = "delta.invariants", "delta.generationExpression"
	defaultKey, identityKey     = "CURRENT_DEFAULT", "delta.identity.start"
)

const constraintPrefix = "delta.constraints."

// A rule is an expression in the table's metadata, which computes a column or must be true of each row.
type rule struct {
	// label names it in messages.
	label string
	expr.Item
}

func condition(label, text string) rule {
	return rule{label, expr.Item{Text: text, Name: label, Type: arrow.FixedWidthTypes.Boolean}}
}

// computedKeys are in the order of computing, since a generated column may read one with a default.
var computedKeys = []struct{ key, label string }{{defaultKey, "the default of column "}, {generationKey, "the generated column "}}

// computations returns the rules under one of those keys for the columns that the rows lack.
func computations(table *deltaschema.Type, given *arrow.Schema, key, prefix string) (rules []rule, _ error) {
	for _, f := range table.Members {
		text, found := f.Metadata[key].(string)
		if !found || given.HasField(f.Name) || isNull(text) {
			continue
		}
		label := prefix + f.Name
		field, err := f.Arrow(deltaschema.Unmapped)
		if err != nil {
			return nil, fmt.Errorf("%s %w", label, err)
		}
		rules = append(rules, rule{label, expr.Item{Text: text, Name: f.Name, Type: field.Type}})
	}
	return rules, nil
}

func isNull(expression any) bool {
	return expression == nil || strings.EqualFold(fmt.Sprint(expression), "NULL")
}

// conditions returns the constraints, the invariants, and the rules that the generated columns which the rows have are right.
func conditions(m *deltalog.Metadata, table *deltaschema.Type, given *arrow.Schema) ([]rule, error) {
	if m == nil {
		return nil, nil
	}
	rules, err := invariants("", table)
	for _, key := range slices.Sorted(maps.Keys(m.Configuration)) {
		if text := m.Configuration.Get(key); text != "" && strings.HasPrefix(strings.ToLower(key), constraintPrefix) {
			rules = append(rules, condition("the constraint "+key[len(constraintPrefix):], text))
		}
	}
	for _, f := range table.Members {
		if text, ok := f.Metadata[generationKey].(string); ok && given.HasField(f.Name) {
			name := "`" + strings.ReplaceAll(f.Name, "`", "``") + "`"
			rules = append(rules, condition("the generated column "+f.Name, name+" <=> ("+text+")"))
		}
	}
	return rules, err
}

func invariants(path string, t *deltaschema.Type) (rules []rule, _ error) {
	for _, f := range t.Members {
		inner := deltaschema.Join(path, t, f.Name)
		if value, ok := f.Metadata[invariantKey]; ok {
			var invariant struct{ Expression struct{ Expression string } }
			if json.Unmarshal(fmt.Append(nil, value), &invariant) != nil || invariant.Expression.Expression == "" {
				return nil, fmt.Errorf("the table's schema is damaged: %s of column %s holds no expression", invariantKey, inner)
			}
			rules = append(rules, condition("the invariant of column "+inner, invariant.Expression.Expression))
		}
		more, err := invariants(inner, f.Type)
		if err != nil {
			return nil, err
		}
		rules = append(rules, more...)
	}
	return rules, nil
}

// A ruleSet is some rules, compiled.
type ruleSet struct {
	rules []rule
	// input has the columns of rows, and then the table's others, which are null.
	rows, input *arrow.Schema
	program     *expr.Program
}

// compileRules returns a set, or none for no rules. It refuses by name one that Weir cannot evaluate.
func compileRules(rules []rule, table *deltaschema.Type, rows *arrow.Schema, zone *time.Location) (_ []*ruleSet, err error) {
	if len(rules) == 0 {
		return nil, nil
	}
	var readable []arrow.Field
	for _, f := range table.Members {
		if field, err := f.Arrow(deltaschema.Unmapped); err == nil {
			readable = append(readable, field)
		}
	}
	set := &ruleSet{rules: rules, rows: rows}
	if set.input, err = reshape.Union(rows, arrow.NewSchema(readable, nil)); err != nil {
		return nil, err
	}
	items := make([]expr.Item, len(rules))
	for i, r := range rules {
		items[i] = r.Item
	}
	set.program, err = expr.Compile(set.input, items, expr.Options{TimeZone: zone})
	if mistake, ok := errors.AsType[*expr.Error](err); ok {
		r := rules[mistake.Item]
		return nil, fmt.Errorf("the table has %s, %s, which Weir cannot evaluate: %s; change or drop it, or write to another table",
			r.label, r.Text, mistake.Reason)
	}
	return []*ruleSet{set}, err
}

// describe lists the rules, for a layout's signature.
func (s *ruleSet) describe() (all []string) {
	for _, r := range s.rules {
		all = append(all, r.label+": "+r.Text)
	}
	return all
}

// reader returns the label of a rule that reads the top-level column of a path, or "".
func (s *ruleSet) reader(path string) string {
	for i, r := range s.rules {
		for _, column := range s.program.Only(i).Inputs() {
			if strings.HasPrefix(path+".", s.input.Field(column).Name+".") {
				return r.label
			}
		}
	}
	return ""
}

// A ruleEvaluator is one worker's.
type ruleEvaluator struct {
	*ruleSet
	evaluator *expr.Evaluator
}

func newEvaluators(sets []*ruleSet) (evaluators []*ruleEvaluator) {
	for _, s := range sets {
		evaluators = append(evaluators, &ruleEvaluator{s, s.program.NewEvaluator()})
	}
	return evaluators
}

// values gives a column for each rule, valid until the next call, and refuses the rows that one fails on.
func (e *ruleEvaluator) values(rec arrow.Record, now time.Time, refused reasons) ([]arrow.Array, error) {
	values, failures, err := e.evaluator.Eval(reshape.Rows(rec, e.input), now)
	if err != nil {
		return nil, err
	}
	for _, f := range failures {
		at := slices.IndexFunc(e.rules, func(r rule) bool { return r.Name == f.Field })
		refused.add(f.Row, fmt.Sprintf("%s of the table fails: %s", e.rules[max(0, at)].label, f.Reason))
	}
	return values.Columns(), nil
}

// enforce refuses the rows of which a condition is false or null.
func (e *ruleEvaluator) enforce(rec arrow.Record, now time.Time, refused reasons) error {
	verdicts, err := e.values(rec, now, refused)
	for i, column := range verdicts {
		holds := column.(*array.Boolean)
		for row := range holds.Len() {
			if holds.IsNull(row) || !holds.Value(row) {
				refused.add(row, fmt.Sprintf("the row breaks %s of the table: %s", e.rules[i].label, e.rules[i].Text))
			}
		}
	}
	return err
}
