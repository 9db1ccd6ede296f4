package job

import (
	"context"
	"errors"

	"github.com/weir/weir/lookup"
	"github.com/weir/weir/lookup/csv"
	syntax "github.com/weir/weir/source/decode/csv"
)

type csvTable struct {
	Spec *csvTableSpec `key:"csv" heading:"tables.NAME.csv" like:"tsv" doc:"A CSV file, or a folder of them."`
}

type csvTableSpec struct {
	textTableSpec
	Sep              string `key:"sep" like:"delimiter,separator" doc:"By default whichever fits of comma, semicolon, tab and bar."`
	Quote            string `key:"quote,empty" default:"\"" doc:"Empty for none."`
	Escape           string `key:"escape" doc:"Precedes a quote inside quotes; by default a quote or a backslash does."`
	NullValue        string `key:"nullValue,empty" doc:"A field that means NULL, as an empty one does."`
	Header           bool   `key:"header" doc:"With false, the files have no header, and columns go by position. With true, even numbers may be names."`
	DecimalSeparator string `key:"decimalSeparator" like:"locale,decimal" doc:"A point or a comma; by default the numbers show it."`
}

func (k *csvTable) build(c *tableContext) openTable {
	s, config := k.Spec, k.config(c)
	s.checkSpellings(c)
	probe := config.Syntax
	if probe.Schema == "" || !c.Sound(&s.Schema) {
		probe.Schema = "a STRING"
	}
	probe.TimestampFormat, probe.DateFormat = "", ""
	fields := map[string]any{"sep": &s.Sep, "quote": &s.Quote, "escape": &s.Escape, "decimalSeparator": &s.DecimalSeparator}
	_, err := syntax.New(probe)
	if e, isSetting := errors.AsType[*syntax.SettingError](err); isSetting {
		c.Errorf(fields[e.Key], "%s", e.Reason)
	} else if err != nil {
		c.Errorf(&s.Schema, "%v", err)
	}
	return func(ctx context.Context) (lookup.Table, error) { return csv.Open(ctx, config) }
}

func (k *csvTable) config(c *tableContext) csv.Config {
	s := k.Spec
	config := csv.Config{Place: c.files("csv", place{&s.Path, &s.Connection}), Encoding: s.Encoding, Syntax: syntax.Config{
		Schema: c.schema(&s.Schema), Sep: s.Sep, Quote: s.Quote, NoQuote: s.Quote == "", Escape: s.Escape, NullValue: s.NullValue,
		DecimalSeparator: s.DecimalSeparator, TimeZone: c.zone, TimestampFormat: s.TimestampFormat, DateFormat: s.DateFormat,
	}}
	if s.Header {
		config.Syntax.Header = syntax.HeaderAlways
	} else if c.Given(&s.Header) {
		config.Syntax.Header = syntax.HeaderNever
	}
	return config
}
