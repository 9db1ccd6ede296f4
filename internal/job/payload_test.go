package job

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir/internal/job/document"
	"github.com/weir/weir/internal/spark/ddl"
)

const (
	aURL        = `url: "http://r.invalid"`
	aRegistry   = "schemaRegistry: {" + aURL + "}"
	anAvro      = aTopic + ", format: avro, " + aRegistry
	anIssuer    = aURL + `, tokenUrl: "https://idp.invalid/t", clientId: i, clientSecret: s`
	twoMessages = `'syntax = "proto3"; message A { bool a = 1; } message B { int64 b = 1; }'`
)

var schemaFiles = map[string]string{
	"jobs/s.json": `{"properties": {"filed": {"type": "boolean"}}}`,
	"jobs/q.sql":  "SELECT m FROM input",
}

var payloadCases = []keyCase{
	{section: "sources", others: aJSON + ", " + aRegistry, key: "metadata: schemaId", want: "n INT, kafka_schema_id INT"},
	{section: "sources", others: aTopic + `, schema: '"long"'`, key: "format: avro", want: "Columns:value BIGINT"},
	{section: "sources", others: aTopic + ", " + aRegistry, key: "format: protobuf", want: "SkipTombstones:true"},
	{section: "sources", others: aTopic + ", format: avro", want: "Columns:d DECIMAL(5,2)",
		key: "schema: {type: record, name: R, fields: [{name: d, type: {type: bytes, logicalType: decimal, precision: 5, scale: 2}}]}"},
	{section: "sources", others: aJSON, replaces: "schema", key: "schemaFile: s.json", want: "Columns:filed BOOLEAN"},
	{section: "sources", others: aJSON, replaces: "schema", key: "schemaFields: [{name: a.b, type: int}]", want: "Columns:a STRUCT<b: BIGINT>"},
	{section: "schemaFields", others: "name: a, type: int", key: "name: Z", want: "Columns:Z BIGINT"},
	{section: "schemaFields", others: "name: a, type: int", key: "type: datetime", want: "Columns:a TIMESTAMP"},
	{section: "sources", others: aTopic + ", format: protobuf, schema: " + twoMessages, key: "messageType: B", want: "Columns:b BIGINT"},
	{section: "sources", others: aJSON, key: aRegistry, want: "value: framed true, subject t-value version 0"},
	{section: "sources", others: aJSON, key: "framing: glue", want: "value: framing glue"},
	{section: "sources", others: anAvro, key: "subject: shop.Order", want: "value: framed true, subject shop.Order version 0"},
	{section: "sources", others: anAvro, key: "version: 3", want: "subject t-value version 3"},
	{section: "sources", others: anAvro + ", version: 3", key: "version: LATEST", want: "subject t-value version 0"},
	{section: "sources", others: aJSON, key: "timestampFormat: epochMillis", want: "times epochMillis"},
	{section: "sources", others: aTopic + ", format: json, schema: t TIMESTAMP", key: "timestampFormat: {t: millis}", want: "columns map[t:millis]"},
	{section: "sources", others: aJSON, key: "dateFormat: dd/MM/yyyy", want: "dates dd/MM/yyyy"},
	{section: "sources", others: aJSON, key: "onNoKnownKey: keep", want: "keeps true"},
	{section: "sources", others: aJSON, key: "encodings: {n: Decimal(0)}", want: `"encodings":{"n":"Decimal(0)"}`},
	{section: "sources", others: aJSON, key: "rescuedDataColumn: rest", want: "Columns:n INT, rest STRING"},
	{section: "sources", others: aJSON, key: "onBadRecord: permissive", want: "Columns:n INT, _corrupt_record STRING"},
	{section: "sources", others: aTopic + `, format: avro, schema: '"long"'`, key: "onBadRecord: permissive", want: "Columns:value BIGINT, _corrupt_record BINARY"},

	{section: "sources", others: aJSON, key: "keyFormat: binary", want: "Columns:n INT, kafka_key BINARY\n"},
	{section: "sources", others: aJSON + ", metadata: key", key: "keyFormat: string", want: "Columns:n INT, kafka_key STRING\n"},
	{section: "sources", others: anAvro, key: "keyFormat: avro", want: "key: framed true, subject t-key version 0"},
	{section: "sources", others: aJSON + ", keyFormat: json", key: "keySchema: id INT", want: "kafka_key STRUCT<id: INT>"},
	{section: "sources", others: aJSON + ", keyFormat: json", key: "keySchemaFile: s.json", want: "kafka_key STRUCT<filed: BOOLEAN>"},
	{section: "sources", others: aJSON + ", keyFormat: protobuf, keySchema: " + twoMessages, key: "keyMessageType: B", want: "kafka_key STRUCT<b: BIGINT"},
	{section: "sources", others: anAvro + ", keyFormat: avro", key: "keySubject: ids", want: "key: framed true, subject ids version 0"},
	{section: "sources", others: anAvro + ", keyFormat: avro", key: "keyVersion: 2", want: "subject t-key version 2"},
	{section: "sources", others: anAvro + ", keyFormat: json, keySchema: id INT", key: "keyFramed: false", want: "key: framed false"},

	{section: "schemaRegistry", others: aURL, key: `url: "https://other.invalid"`, want: "URL:https://other.invalid "},
	{section: "schemaRegistry", others: aURL, key: "username: alice", want: "Username:alice"},
	{section: "schemaRegistry", others: aURL + ", username: u", key: "password: hunter2", want: "Password:hunter2"},
	{section: "schemaRegistry", others: aURL, key: "token: hunter2", want: "BearerToken:hunter2"},
	{section: "schemaRegistry", others: anIssuer, key: `tokenUrl: "https://other.invalid"`, want: "TokenURL:https://other.invalid "},
	{section: "schemaRegistry", others: anIssuer, key: "clientId: alice", want: "ClientID:alice"},
	{section: "schemaRegistry", others: anIssuer, key: "clientSecret: hunter2", want: "ClientSecret:hunter2"},
	{section: "schemaRegistry", others: anIssuer, key: "scope: schemas", want: "Scope:schemas"},
	{section: "schemaRegistry", others: anIssuer, key: "tokenCaFile: ca.pem", want: "TokenCAFile:jobs/ca.pem", needsFile: true},
	{section: "schemaRegistry", others: anIssuer, key: "logicalCluster: lsrc-1", want: "LogicalCluster:lsrc-1"},
	{section: "schemaRegistry", others: anIssuer, key: "identityPoolId: pool-1", want: "IdentityPoolID:pool-1"},
	{section: "schemaRegistry", others: aURL, key: "caFile: ca.pem", want: "CAFile:jobs/ca.pem", needsFile: true},
	{section: "schemaRegistry", others: aURL, key: "certFile: me.pem", want: "CertFile:jobs/me.pem", needsFile: true},
	{section: "schemaRegistry", others: aURL, key: "keyFile: me.key", want: "KeyFile:jobs/me.key", needsFile: true},
	{section: "schemaRegistry", others: aURL, key: "retries: 0", want: "Registry retries:0\n"},
	{section: "schemaRegistry", others: aURL, key: "retryDelay: 7s", want: "RetryDelay:7s Timeout"},
	{section: "schemaRegistry", others: aURL, key: "timeout: 8s", want: "Timeout:8s Logger"},
}

// payloadSettings prints what one source hands to its registry and its formats.
func payloadSettings(l *loader, i int) (text string) {
	if r := l.spec.Sources[i].SchemaRegistry; r != nil {
		c := formatBuilder{l.env}.registryConfig(r)
		if c.Retries != nil {
			text += fmt.Sprintf("Registry retries:%d\n", *c.Retries)
		}
		c.Retries, c.Logger = nil, nil
		text += fmt.Sprintf("%+v\n", c)
	}
	if plan := l.job.formats[i]; plan != nil {
		for j, p := range []*payload{plan.value, plan.key} {
			if p != nil {
				text += fmt.Sprintf("%s: framing %s\n", []string{"value", "key"}[j], p.json.Framing)
				text += fmt.Sprintf("%s: framed %t, subject %s version %d, times %s\n",
					[]string{"value", "key"}[j], p.json.Registry != nil, p.json.Subject, p.json.Version, p.json.TimestampFormat)
				text += fmt.Sprintf("dates %s, columns %v, keeps %t\n", p.json.DateFormat, p.json.ColumnFormats, p.json.KeepNoKnownKey)
			}
		}
	}
	return text
}

func TestPayloadMistakes(t *testing.T) {
	for lines, want := range map[string]string{
		"format: avro":        ":6: format: avro needs a schema; give schema, schemaFile or schemaRegistry",
		"keyFormat: protobuf": ":6: keyFormat: protobuf needs a schema; give keySchema, keySchemaFile or",
		"keySchema: id INT":   ":6: keySchema: has a meaning only with keyFormat: json, csv, avro or protobuf",
		"format: json|schema: n INT|schemaFile: s.json":               ":8: schemaFile: cannot go with schema of line 7",
		"format: json|schema: n INT|version: 2|" + aRegistry:          ":8: version: cannot go with schema",
		"format: json|schema: n INT|subject: s":                       ":8: subject: has a meaning only with schemaRegistry",
		"format: json|schema: n INT|messageType: M":                   ":8: messageType: has a meaning only with format: protobuf",
		"format: json|schema: n INT|metadata: schemaId":               ":8: metadata: only records from a schemaRegistry",
		"format: json|schema: n INT|rescuedDataColumn: N":             `the job adds a column of that name`,
		"format: json|schemaFile: gone.json":                          ":7: schemaFile: jobs/gone.json: cannot read the file",
		"format: json|schemaFile: http://r.invalid/s":                 "not a URL",
		"format: json|schemaFields: []":                               ":7: schemaFields: the list is empty",
		"format: avro|schemaFile: s.json":                             ":7: schemaFile: s.json: ",
		"format: avro|schema: order.avsc":                             ":7: schema: this is the name of a file; give it as schemaFile",
		"framing: confluent":                                          ":6: framing: has a meaning only with format",
		"format: avro|framing: glue|" + aRegistry:                     ":7: framing: schemas are not fetched from AWS Glue",
		"format: avro|framing: apicurio|" + aRegistry:                 ":7: framing: with Apicurio's framing, end the registry's url",
		"format: json|schema: n INT|framing: glue|metadata: schemaId": ":8: framing: only Confluent's frame has a schemaId",
		"format: avro|version: 0|" + aRegistry:                        `:7: version: "0" is not latest, nor a number from 1 up`,
		"format: avro|timestampFormat: yyyy|" + aRegistry:             ":7: timestampFormat: has a meaning only with format: json",
		"format: json|timestampFormat: YYYY|" + aRegistry:             ":7: timestampFormat: time pattern",
		"format: avro|schemaRegistry: {url: 'r:8081'}":                ":7: schemaRegistry: address 1",
		"format: avro|schemaRegistry: 'http://r.invalid'":             ":7: schemaRegistry: needs a mapping",
		"format: avro|schemaRegistry: {username: u}":                  ":7: url: this key is required",
		"onBadRecord: permissive":                                     ":6: onBadRecord: permissive needs format: json, csv, avro or protobuf",
		aRegistry:                                                     ":6: schemaRegistry: has a meaning only with format",

		"format: json|schemaFields:|- {name: a, type: int}|- {name: b, type: strnig}": ":9: schemaFields: field b: unknown type",
	} {
		_, err := fixture{files: schemaFiles}.build(t, withSource(strings.Split("subscribe: t|"+lines, "|")...))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s:\n got %v\nwant only %s", lines, err, want)
		}
	}
}

func TestTheSubjectIsGuessedOnlyForOneTopic(t *testing.T) {
	for lines, want := range map[string]string{
		"assign: {a: '0,1'}":                    "subject a-value ",
		"subscribe: a, a":                       "subject a-value ",
		"subscribe: a, b":                       "subject: this key is required when a source may read several topics",
		"subscribePattern: a.*":                 "subject: this key is required",
		"subscribePattern: a.*|subject: s":      "subject s ",
		`subscribePattern: a.*|schema: '"int"'`: "subject  version",
	} {
		l, err := fixture{}.build(t, withSource(strings.Split(lines+"|format: avro|"+aRegistry, "|")...))
		if got := fmt.Sprint(settings(l), err); !strings.Contains(got, want) {
			t.Errorf("%s: got\n%s\nwant %s", lines, got, want)
		}
	}
}

func TestTheDefinitionHasWhatDecidesRowsAndNoMore(t *testing.T) {
	define := func(lines string) string {
		return fixture{}.mustBuild(t, withSource(strings.Split("subscribe: t|"+lines, "|")...)).job.Query.Definition
	}
	const avro, json = "format: avro|" + aRegistry, "format: json|" + aRegistry
	seen := map[string]string{}
	for _, lines := range []string{
		avro, avro + "|subject: s", avro + "|version: 1", avro + "|metadata: schemaId", avro + "|onBadRecord: permissive",
		avro + "|keyFormat: avro", avro + "|keyFormat: json", avro + "|keyFormat: avro|keySubject: s", avro + "|keyFormat: avro|keyVersion: 1",
		json, json + "|timestampFormat: millis", json + "|rescuedDataColumn: r", json + "|onBadRecord: permissive",
		json + "|schema: n INT", "format: json|schema: n INT",
		"format: protobuf|" + aRegistry, "format: protobuf|messageType: M|" + aRegistry,
		`format: protobuf|schema: 'syntax = "proto3"; message A { bool a = 1; }'`,
		`format: protobuf|schema: 'syntax = "proto3"; message A { bool a = 2; }'`,
	} {
		text := define(lines)
		if other, ok := seen[text]; ok {
			t.Errorf("%s and %s are one definition", lines, other)
		}
		seen[text] = lines
	}
	moved := define(`format: avro|version: latest|schemaRegistry: {url: "https://u:p@new.invalid", username: alice, password: hunter2}`)
	if seen[moved] != avro {
		t.Errorf("the registry's address or login is in the definition:\n%s", moved)
	}
}

func TestSchemaFilesAsPeopleSaveThem(t *testing.T) {
	const proto = "syntax = \"proto3\"; // é\nimport \"part.proto\";\nmessage M { Part p = 1; }\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(proto)
	if err != nil {
		t.Fatal(err)
	}
	dir, definitions := t.TempDir(), map[string]bool{}
	load := func(schema string) (*Job, error) {
		for name, text := range map[string]string{
			"job.yaml":          withSource("subscribe: t", "format: protobuf", "schemaFile: protos/m.proto", "messageType: M"),
			"protos/m.proto":    schema,
			"protos/part.proto": `syntax = "proto3"; message Part { optional bool ok = 1; }`,
		} {
			path := filepath.Join(dir, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil || os.WriteFile(path, []byte(text), 0o666) != nil {
				t.Fatal(path, err)
			}
		}
		file, err := Read(filepath.Join(dir, "job.yaml"))
		if err != nil {
			t.Fatal(err)
		}
		return file.Load(Options{})
	}
	for _, saved := range []string{proto, "\uFEFF" + proto, strings.ReplaceAll(proto, "\n", "\r\n"), utf16} {
		j, err := load(saved)
		if err != nil {
			t.Fatal(err)
		}
		definitions[j.Query.Definition] = true
		if got := ddl.Format(j.Query.Inputs[0].Format.Schema()); got != "p STRUCT<ok: BOOLEAN>" || j.Close() != nil || len(definitions) > 1 {
			t.Errorf("%q gives %s, and %d definitions", saved, got, len(definitions))
		}
	}
	for saved, want := range map[string]string{"": "is empty", strings.Repeat(" ", document.MaxSize+1): "larger than the limit of 4 MiB"} {
		if _, err := load(saved); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestADescriptorFileIsLookedForBesideTheJob(t *testing.T) {
	_, err := fixture{}.build(t, "{"+aJob+`, transforms: [select: ["from_protobuf(value, 'M', 'm.desc')"]]}`)
	if err == nil || !strings.Contains(err.Error(), "there is no file jobs/m.desc") {
		t.Errorf("got %v", err)
	}
}
