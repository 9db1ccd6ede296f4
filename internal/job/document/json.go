package document

import (
	"encoding/json"
	"fmt"
	"strings"
)

// A jsonParser walks valid JSON.
type jsonParser struct {
	tokens *json.Decoder
	text   string
	// at is the position of the last token, which ends at offset.
	at     Position
	offset int
	values int
}

func parseJSON(file, text string) (*Node, error) {
	p := jsonParser{tokens: json.NewDecoder(strings.NewReader(text)), text: text, at: Position{file, 1}}
	p.tokens.UseNumber()
	return p.value(0)
}

func (p *jsonParser) next() (json.Token, error) {
	token, err := p.tokens.Token()
	if err != nil {
		return nil, Errorf(p.at, "%v", err)
	}
	written := p.text[p.offset:p.tokens.InputOffset()]
	p.at.Line += strings.Count(written, "\n")
	p.offset += len(written)
	// encoding/json turns half of a surrogate pair into U+FFFD without a word.
	if s, ok := token.(string); ok && strings.Count(s, "\uFFFD") >
		strings.Count(written, "\uFFFD")+strings.Count(strings.ToLower(written), `\ufffd`) {
		return nil, Errorf(p.at, `a \u escape here is half of a surrogate pair; write both halves`)
	}
	return token, nil
}

func (p *jsonParser) value(depth int) (*Node, error) {
	token, err := p.next()
	if err != nil {
		return nil, err
	}
	if p.values++; p.values > MaxValues {
		return nil, Errorf(p.at, "the file has more than the limit of %d values", MaxValues)
	}
	switch t := token.(type) {
	case nil:
		return &Node{Position: p.at}, nil
	case string:
		return &Node{Position: p.at, Kind: Scalar, Text: t}, nil
	case json.Delim:
		return p.collection(t, depth+1)
	default:
		return &Node{Position: p.at, Kind: Scalar, Text: fmt.Sprint(t), Bare: true}, nil
	}
}

func (p *jsonParser) collection(open json.Delim, depth int) (*Node, error) {
	if depth > MaxDepth {
		return nil, tooDeep(p.at)
	}
	n := &Node{Position: p.at, Kind: List}
	if open == '{' {
		n.Kind = Mapping
	}
	for p.tokens.More() {
		first, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		if n.Kind == List {
			n.Items = append(n.Items, first)
			continue
		}
		value, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		n.Pairs = append(n.Pairs, Pair{Position: first.Position, Key: first.Text, Value: value})
	}
	_, err := p.next()
	return n, err
}

func tooDeep(at Position) error {
	return Errorf(at, "lists and mappings are nested deeper than the limit of %d", MaxDepth)
}
