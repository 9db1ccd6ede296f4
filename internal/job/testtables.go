package job

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir/internal/job/document"
	"github.com/weir/weir/internal/lake/deltalog"
	"github.com/weir/weir/internal/storage"
)

// withTables gives the file in which the inputs' files stand in for their tables.
// Every other table must be on this machine.
func (e *testEditor) withTables(f *File, inputs []TestInput) (*File, error) {
	tables := *member(f.root, "tables")
	tables.Pairs = slices.Clone(tables.Pairs)
	for i, p := range tables.Pairs {
		given := slices.DeleteFunc(slices.Clone(inputs), func(in TestInput) bool { return in.Table == "" || !strings.EqualFold(in.Source, p.Key) })
		entry := without(p.Value, "refresh")
		switch {
		case len(given) > 1:
			return nil, inputErrorf("both %s and %s are for table %s; give it one file", given[0].Table, given[1].Table, p.Key)
		case len(given) == 1:
			path, err := filepath.Abs(given[0].Table)
			if err != nil {
				return nil, err
			}
			entry = standIn(entry, path)
		case slices.ContainsFunc(entry.Pairs, e.needsConnection):
			return nil, inputErrorf("a test makes no connection, so table %s needs a file in its place, as in --input %[1]s=%[1]s.csv", p.Key)
		}
		tables.Pairs[i].Value = entry
	}
	return &File{path: f.path, root: edited(f.root, "tables", func(*document.Node) *document.Node { return &tables }), read: f.read}, nil
}

// needsConnection takes the key of a table's kind.
func (e *testEditor) needsConnection(kind document.Pair) bool {
	path, _ := e.expand(member(kind.Value, "path"))
	return hasKey(kind.Value, "connection") || storage.IsS3(path)
}

// standIn gives the entry of a table that reads a file in place of its own rows.
// It keeps all keys if the kind stays, and else the schema.
func standIn(entry *document.Node, path string) *document.Node {
	own := document.Pair{Value: mapping(entry.Position)}
	if len(entry.Pairs) > 0 && entry.Pairs[0].Value.Kind == document.Mapping {
		own = entry.Pairs[0]
	}
	kind := kindOfFile(path)
	if kind == "" && isOneOf(own.Key, "csv", "json", "parquet") {
		kind = own.Key
	}
	kind = cmp.Or(kind, "csv")
	section := withoutPairs(own.Value, func(p document.Pair) bool {
		return isOneOf(p.Key, "path", "connection") || !isOneOf(own.Key, kind) && (!isOneOf(p.Key, "schema") || kind == "delta")
	})
	section = with(section, "path", scalar(entry.Position, strings.ReplaceAll(path, "${", "$${")))
	return with(mapping(entry.Position), kind, section)
}

// kindOfFile goes by the name, and is empty if that does not tell.
func kindOfFile(path string) string {
	if _, err := os.Stat(filepath.Join(path, deltalog.Dir)); err == nil {
		return "delta"
	}
	kinds := map[string]string{".csv": "csv", ".tsv": "csv", ".json": "json", ".jsonl": "json", ".ndjson": "json", ".parquet": "parquet"}
	return kinds[filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz"))]
}
