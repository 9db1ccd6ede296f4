package avro

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
)

// A model is a random schema. It shares no code with the parser's.
type model struct {
	Type      string       `json:"type"`
	Name      string       `json:"name,omitempty"`
	Aliases   []string     `json:"aliases,omitempty"`
	Logical   string       `json:"logicalType,omitempty"`
	Precision int          `json:"precision,omitempty"`
	Scale     int          `json:"scale,omitempty"`
	Size      int          `json:"size,omitempty"`
	Symbols   []string     `json:"symbols,omitempty"`
	Default   string       `json:"default,omitempty"`
	Fields    []modelField `json:"fields,omitempty"`
	Items     choice       `json:"items,omitempty"`
	Values    choice       `json:"values,omitempty"`
}

type modelField struct {
	Name    string   `json:"name"`
	Aliases []string `json:"aliases,omitempty"`
	Type    choice   `json:"type"`
	Default *any     `json:"default,omitempty"`
}

// A choice is a union, unless it has one branch.
type choice []model

func (c choice) MarshalJSON() ([]byte, error) {
	if len(c) == 1 {
		return json.Marshal(c[0])
	}
	return json.Marshal([]model(c))
}

func (c choice) text() string {
	text, _ := json.Marshal(c)
	return string(text)
}

func (m model) tag() string { return cmp.Or(m.Name, m.Type) }

func (c choice) with(m model) choice {
	if slices.ContainsFunc(c, func(o model) bool { return o.tag() == m.tag() }) {
		return c
	}
	return append(c, m)
}

type generator struct {
	*rand.Rand
	names int
}

func (g *generator) name() string {
	g.names++
	return fmt.Sprint("n", g.names)
}

func (g *generator) choice(depth int) (c choice) {
	for range pick(g.Rand, 1, 1, 1, 2, 4) {
		c = c.with(g.model(depth))
	}
	if g.IntN(3) == 0 {
		c = slices.Insert(c, g.IntN(len(c)+1), model{Type: "null"})
	}
	return c
}

func (g *generator) model(depth int) model {
	if depth > 0 && g.IntN(3) == 0 {
		switch g.IntN(3) {
		case 0:
			return model{Type: "array", Items: g.choice(depth - 1)}
		case 1:
			return model{Type: "map", Values: g.choice(depth - 1)}
		}
		return g.record(depth - 1)
	}
	precision := 1 + g.IntN(maxPrecision)
	return pick(g.Rand,
		model{Type: "boolean"}, model{Type: "int"}, model{Type: "long"}, model{Type: "float"}, model{Type: "double"},
		model{Type: "bytes"}, model{Type: "string"},
		model{Type: "fixed", Name: g.name(), Size: 1 + g.IntN(5)},
		model{Type: "enum", Name: g.name(), Symbols: []string{"A", "B", "C"}},
		model{Type: "int", Logical: "date"},
		model{Type: "long", Logical: pick(g.Rand, "", "local-") + "timestamp-" + pick(g.Rand, "millis", "micros", "nanos")},
		model{Type: "bytes", Logical: "decimal", Precision: precision, Scale: g.IntN(precision + 1)},
		model{Type: "fixed", Name: g.name(), Size: 16 + g.IntN(3), Logical: "decimal", Precision: precision, Scale: g.IntN(precision + 1)},
		pick(g.Rand, model{Type: "int", Logical: "time-millis"}, model{Type: "long", Logical: "time-micros"},
			model{Type: "fixed", Name: g.name(), Size: 16, Logical: "uuid"}, model{Type: "fixed", Name: g.name(), Size: 12, Logical: "duration"}))
}

func (g *generator) record(depth int) model {
	m := model{Type: "record", Name: g.name()}
	for range 1 + g.IntN(5) {
		m.Fields = append(m.Fields, modelField{Name: g.name(), Type: g.choice(depth)})
	}
	return m
}

// evolve gives a reader that can read c.
func (g *generator) evolve(c choice) (out choice) {
	for _, m := range c {
		out = append(out, g.evolveModel(m, len(c) == 1))
	}
	if g.IntN(4) == 0 {
		out = out.with(pick(g.Rand, model{Type: "null"}, model{Type: "boolean"}, g.record(0)))
	}
	g.Shuffle(len(out), func(i, j int) { out[i], out[j] = out[j], out[i] })
	return out
}

func (g *generator) evolveModel(m model, promote bool) model {
	wider := map[string][]string{"int": {"long", "float", "double"}, "long": {"float", "double"}, "float": {"double"},
		"string": {"bytes"}, "bytes": {"string"}}[m.Type]
	if m.Name != "" && g.IntN(4) == 0 {
		m.Name, m.Aliases = g.name(), []string{m.Name}
	}
	switch {
	case promote && wider != nil && m.Logical == "" && g.IntN(2) == 0:
		m.Type = pick(g.Rand, wider...)
	case m.Type == "enum" && g.IntN(2) == 0:
		m.Symbols, m.Default = []string{"C", "Z", "A"}, "Z"
	case m.Type == "array":
		m.Items = g.evolve(m.Items)
	case m.Type == "map":
		m.Values = g.evolve(m.Values)
	case m.Type == "record":
		m.Fields = g.evolveFields(m.Fields)
	}
	return m
}

func (g *generator) evolveFields(fields []modelField) (out []modelField) {
	for _, f := range fields {
		switch f.Type = g.evolve(f.Type); g.IntN(5) {
		case 0:
			continue
		case 1:
			f.Name, f.Aliases = g.name(), []string{f.Name}
		}
		out = append(out, f)
	}
	for len(out) == 0 || g.IntN(3) == 0 {
		c := g.choice(1)
		out = append(out, modelField{Name: g.name(), Type: c, Default: new(g.fallback(c[0]))})
	}
	g.Shuffle(len(out), func(i, j int) { out[i], out[j] = out[j], out[i] })
	return out
}

func (g *generator) fallback(m model) any {
	switch m.Type {
	case "boolean":
		return g.IntN(2) == 0
	case "int", "long":
		return g.number(m)
	case "float", "double":
		return g.NormFloat64()
	case "string":
		return g.text()
	case "enum":
		return pick(g.Rand, m.Symbols...)
	case "bytes", "fixed":
		var text []rune
		for _, c := range g.blob(m) {
			text = append(text, rune(c))
		}
		return string(text)
	case "array":
		return []any{g.fallback(m.Items[0]), g.fallback(m.Items[0])}[:g.IntN(3)]
	case "map":
		return map[string]any{g.text(): g.fallback(m.Values[0])}
	case "record":
		o := map[string]any{}
		for _, f := range m.Fields {
			o[f.Name] = g.fallback(f.Type[0])
		}
		return o
	}
	return nil
}

func (g *generator) number(m model) int {
	switch m.Logical {
	case "date":
		return g.IntN(3e6) - 7e5
	case "time-millis", "time-micros":
		return g.IntN(86400e3)
	case "timestamp-millis", "local-timestamp-millis":
		return g.IntN(3e14) - 6e13
	case "timestamp-micros", "local-timestamp-micros":
		return g.IntN(3e17) - 6e16
	}
	if m.Type == "int" {
		return int(int32(g.Uint32())) >> g.IntN(32)
	}
	return int(g.Uint64()) >> g.IntN(64)
}

func (g *generator) text() string {
	return strings.Repeat(pick(g.Rand, "a", "ö", "\x00", "😀"), pick(g.Rand, 0, 1, 2, 70))
}

func (g *generator) blob(m model) []byte {
	switch {
	case m.Logical == "decimal":
		n := new(big.Int)
		for range g.IntN(m.Precision + 1) {
			n.Add(n.Mul(n, big.NewInt(10)), big.NewInt(pick(g.Rand, g.Int64N(10), 9)))
		}
		size := cmp.Or(m.Size, n.BitLen()/8+1)
		if n.Sign() > 0 && g.IntN(2) == 0 {
			n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*size)), n)
		}
		return n.FillBytes(make([]byte, size))
	case m.Type == "fixed":
		out := make([]byte, m.Size)
		for i := range out {
			out[i] = byte(g.Uint32())
		}
		return out
	}
	return []byte(g.text())
}

// encode writes a value, with its items in blocks of both kinds.
func (g *generator) encode(c choice) (out []byte) {
	i := g.IntN(len(c))
	if len(c) > 1 {
		out = wire(i)
	}
	switch m := c[i]; m.Type {
	case "boolean":
		return wire(out, g.IntN(2) == 0)
	case "int", "long":
		return wire(out, g.number(m))
	case "float":
		return wire(out, math.Float32frombits(g.Uint32()))
	case "double":
		return wire(out, math.Float64frombits(g.Uint64()))
	case "string", "bytes":
		return wire(out, string(g.blob(m)))
	case "fixed":
		return wire(out, g.blob(m))
	case "enum":
		return wire(out, g.IntN(len(m.Symbols)))
	case "array", "map":
		for range g.IntN(3) {
			out = wire(out, g.block(m))
		}
		return wire(out, 0)
	}
	for _, f := range c[i].Fields {
		out = wire(out, g.encode(f.Type))
	}
	return wire(out)
}

func (g *generator) block(m model) []byte {
	var items []byte
	count := 1 + g.IntN(3)
	for range count {
		if m.Type == "map" {
			items = wire(items, g.text(), g.encode(m.Values))
		} else {
			items = wire(items, g.encode(m.Items))
		}
	}
	return pick(g.Rand, wire(count, items), wire(-count, len(items), items))
}
