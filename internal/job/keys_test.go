package job

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/job/keys"
)

// Each section's job has an @ where the keys under test go.
var sectionJobs = map[string]string{
	"":               "{@}",
	"sources":        "{connections: {Prod: {brokers: x:1}}, sources: [{@}], sinks: [parquet: {path: out}], checkpoint: state, trigger: once}",
	"connections":    "{connections: {c: {@}}, sources: [{connection: c, subscribe: t}], sinks: [console]}",
	"database":       "{connections: {c: {@}}, " + aSource + ", sinks: [sql: {connection: c, table: t}], trigger: batch}",
	"store":          "{connections: {c: {@}}, " + aSource + ", sinks: [parquet: {path: 's3://lake/a', connection: c}], trigger: batch}",
	"parquet":        "{connections: {s: {region: r}}, " + aSource + ", sinks: [parquet: {@}], trigger: batch}",
	"delta":          "{connections: {s: {region: r}}, " + aSource + ", sinks: [delta: {@}], trigger: batch}",
	"sql":            "{" + twoDatabases + ", " + aSource + ", sinks: [sql: {@}], trigger: batch}",
	"console":        "{" + aSource + ", sinks: [console: {@}]}",
	"preActions":     "{" + twoDatabases + ", " + aSource + ", sinks: [console], preActions: [{@}]}",
	"postActions":    "{" + twoDatabases + ", " + aSource + ", sinks: [console], postActions: [{@}]}",
	"deadLetter":     "{" + twoDatabases + ", " + aRejecter + ", deadLetter: {@}}",
	"schemaRegistry": "{sources: [{" + aTopic + ", format: avro, schemaRegistry: {@}}], sinks: [console]}",
	"schemaFields":   "{sources: [{" + aTopic + ", format: json, schemaFields: [{@}]}], sinks: [console]}",
	"stopWhen":       "{" + aSource + ", sinks: [console], stopWhen: {@}}",
}

const (
	aSource      = "sources: [{brokers: b:1, subscribe: t}]"
	twoDatabases = `connections: {a: {url: "postgres://h/a"}, b: {url: "postgres://h/b"}}`

	aJob      = aSource + ", sinks: [console]"
	aRejecter = "sources: [{brokers: b:1, subscribe: t, onBadRecord: deadLetter}], sinks: [console], trigger: batch"
	aTopic    = "brokers: b:1, subscribe: t"
	aJSON     = aTopic + ", format: json, schema: n INT"
	aTable    = "connection: a, table: t"
	aLogin    = "brokers: b:1, username: u, password: p"
	anOAuth   = `brokers: b:1, tokenUrl: "https://idp.invalid/t", clientId: i, clientSecret: s`
	anIAM     = "brokers: b:1, mechanism: AWS_MSK_IAM, region: eu-west-1"
	aKey      = anIAM + ", accessKey: a, secretKey: s"
)

// A keyCase says what one key changes. The job has the other keys of its
// section, among them any that the key under test replaces.
type keyCase struct {
	section, others, key, want string
	// replaces names the one of the others that gives way, if it is not the same key.
	replaces string
	// needsFile allows the mistake that a file does not exist.
	needsFile bool
}

var keyCases = []keyCase{
	{section: "", others: aJob, key: "name: orders", want: "JobName:orders"},
	{section: "", others: aJob, key: "name: orders", want: "Name:orders Notes"},
	{section: "", others: aJob, key: "notes: Hello", want: "Notes:Hello"},
	{section: "", others: aJob, key: "trigger: 10 seconds", want: "Trigger:10s"},
	{section: "", others: aJob, key: "trigger: available_now", want: "Trigger:availableNow"},
	{section: "", others: aJob, key: "checkpoint: state", want: "jobs/state\n"},
	{section: "", others: aJob, key: "memoryLimit: 1GiB", want: "MemoryLimit:1073741824"},
	{section: "", others: aJob + ", memoryLimit: 400MB", key: "workers: 100", want: "Workers:100 "},
	{section: "", others: aJob + ", memoryLimit: 400MB", key: "workers: 100", want: "Memory:1000000 "},
	{section: "", others: aJob, key: "timeZone: asia/tokyo", want: "WholeValues:false TimeZone:Asia/Tokyo"},
	{section: "", others: aSource + ", trigger: batch, sinks: [parquet: {path: p}]", key: "timeZone: -0530", want: "PartitionBy:[] TimeZone:-05:30"},
	{section: "", others: "sinks: [console], sources: [{" + aTopic + ", startingTimestamp: 2026-01-02}]", key: "timeZone: UTC+2", want: "Start:2026-01-01T22:00:00.000Z"},

	{section: "stopWhen", key: "records: 7", want: "Records:7 Drained:false"},
	{section: "stopWhen", key: "records: 0", want: "Records:0 Drained:true"},
	{section: "stopWhen", others: "records: 7", key: "records: -1", want: "Records:0 Drained:false"},
	{section: "stopWhen", key: "idle: 30s", want: "Idle:30s"},
	{section: "stopWhen", key: "lagBelow: 100", want: "LagBelow:100"},
	{section: "stopWhen", key: "throughputBelow: 0.5", want: "ThroughputBelow:0.5"},
	{section: "stopWhen", key: "after: 1d", want: "After:24h0m0s"},

	{section: "sources", others: aTopic, key: "id: eu", want: "{ID:eu "},
	{section: "sources", others: aTopic, key: "brokers: [x:1, y:2]", want: "Brokers:[x:1 y:2]"},
	{section: "connections", others: "brokers: b:1", key: "brokers: 'x:1, y:2'", want: "Brokers:[x:1 y:2]"},
	{section: "sources", others: aTopic, replaces: "brokers", key: "connection: Prod", want: "Brokers:[x:1]"},
	{section: "sources", others: aTopic, key: "subscribe: 'A_b, c'", want: "Subscribe:[A_b c]"},
	{section: "sources", others: aTopic, replaces: "subscribe", key: "subscribePattern: t-.*", want: "SubscribePattern:t-.* PatternMatch:full AwaitTopics:false"},
	{section: "sources", others: "brokers: b:1, subscribePattern: t", key: "patternMatch: search", want: "PatternMatch:search"},
	{section: "sources", others: aTopic, replaces: "subscribe", key: `assign: {A_b: "0,3-4", c: [1]}`, want: "Assign:[topic A_b partition 0 topic A_b partition 3 topic A_b partition 4 topic c partition 1]"},
	{section: "sources", others: aTopic, key: "startingOffsets: Latest", want: "Start:latest"},
	{section: "sources", others: aTopic, key: "startingOffsets: {t: {0: 23, 1: -2}}", want: `Start:{"t":{"0":23,"1":-2}}`},
	{section: "sources", others: aTopic, key: "startingOffsets: {“t”: {“0”:23, “1”: -2}}", want: `Start:{"t":{"0":23,"1":-2}}`},
	{section: "sources", others: aTopic, key: `startingOffsets: "{'t':{'0':23}}"`, want: `Start:{"t":{"0":23}}`},
	{section: "sources", others: aTopic + ", startingOffsets: group", key: "fallbackOffsets: latest", want: "Start:group Fallback:latest"},
	{section: "sources", others: aTopic, key: "startingTimestamp: 1000", want: "Start:1970-01-01T00:00:01.000Z"},
	{section: "sources", others: aTopic, key: "startingOffsetsByTimestamp: {t: {0: 1000}}", want: `Start:timestamps {"t":{"0":1000}}`},
	{section: "sources", others: aTopic, key: "startingOffsetsByTimestampStrategy: latest", want: "TimestampStrategy:latest"},
	{section: "sources", others: aTopic, key: `endingOffsets: {"t":{"0":9}}`, want: `End:{"t":{"0":9}}`},
	{section: "sources", others: aTopic, key: "endingTimestamp: 2026-01-31T08:00:00+01:00", want: "End:2026-01-31T07:00:00.000Z"},
	{section: "sources", others: aTopic, key: "endingOffsetsByTimestamp: {t: {0: 1970-01-01T00:00:02Z}}", want: `End:timestamps {"t":{"0":2000}}`},
	{section: "sources", others: aTopic, key: "maxOffsetsPerTrigger: 1_000", want: "MaxOffsetsPerTrigger:1000 "},
	{section: "sources", others: aTopic, key: "minOffsetsPerTrigger: 010", want: "MinOffsetsPerTrigger:10 "},
	{section: "sources", others: aTopic, key: "maxTriggerDelay: 2m", want: "MaxTriggerDelay:2m0s"},
	{section: "sources", others: aTopic, key: "minPartitions: 3", want: "MinPartitions:3"},
	{section: "sources", others: aTopic, key: "maxRecordsPerPartition: 4", want: "MaxRecordsPerPartition:4"},
	{section: "sources", others: aTopic, key: "failOnDataLoss: False", want: "TolerateDataLoss:true"},
	{section: "sources", others: aTopic, key: "groupId: g", want: "GroupID:g "},
	{section: "sources", others: aTopic, key: "groupIdPrefix: etl", want: "GroupIDPrefix:etl"},
	{section: "sources", others: aTopic, key: "groupMode: off", want: "GroupMode:off"},
	{section: "sources", others: aTopic, key: "commitInterval: 250", want: "CommitInterval:250ms"},
	{section: "sources", others: aTopic, key: "commitSync: yes", want: "CommitSync:true"},
	{section: "sources", others: aTopic, key: "heartbeatInterval: 3s", want: "HeartbeatInterval:3s"},
	{section: "sources", others: aTopic, key: "sessionTimeout: 9s", want: "SessionTimeout:9s"},
	{section: "sources", others: aTopic, key: "connectionRetries: 0", want: "Retries:0\n"},
	{section: "sources", others: aTopic, key: "connectionRetries: -1", want: "Retries:-1\n"},
	{section: "sources", others: aTopic, key: "retryDelay: 2s", want: "RetryDelay:2s"},
	{section: "sources", others: aTopic, key: "fetchMinBytes: 1k", want: "FetchMinBytes:1024"},
	{section: "sources", others: aTopic, key: "fetchMaxWait: 1s", want: "FetchMaxWait:1s"},
	{section: "sources", others: aTopic, key: "isolationLevel: readUncommitted", want: "IsolationLevel:read_uncommitted"},
	{section: "sources", others: aTopic, key: "kafka.client.id: My_App", want: "client.id:My_App"},
	{section: "sources", others: aTopic, replaces: "brokers", key: "kafka.bootstrap.servers: x:1", want: "Brokers:[] Properties:map[bootstrap.servers:x:1]"},
	{section: "sources", others: aTopic, key: "format: STRING", want: "key STRING, value STRING"},
	{section: "sources", others: aJSON, key: "schema: m BIGINT", want: "Columns:m BIGINT\n"},
	{section: "sources", others: aJSON, key: "metadata: [Offset, group_id]", want: "n INT, kafka_offset BIGINT, kafka_group_id STRING"},
	{section: "sources", others: aJSON, key: "metadata: original", want: "n INT, kafka_original STRING"},
	{section: "sources", others: aJSON, key: "includeHeaders: true", want: "n INT, headers ARRAY"},
	{section: "sources", others: aJSON, key: "headers: [Trace_ID]", want: "n INT, Trace_ID STRING"},
	{section: "sources", others: aJSON, key: "constants: {Site_ID: 7}", want: "n INT, Site_ID BIGINT"},
	{section: "sources", others: aTopic, key: "onBadRecord: skip", want: "OnBadRecord:1"},
	{section: "sources", others: aTopic + ", onBadRecord: skip", key: "maxBadRecords: 1_000", want: "MaxBadRecords:1000}"},
	{section: "sources", others: aTopic + ", onBadRecord: skip", key: "maxBadRecords: 0", want: "MaxBadRecords:0}"},
	{section: "sources", others: aTopic + ", onBadRecord: skip", key: "maxBadRecords: 0.5 %", want: "MaxBadRecords:0.5%}"},
	{section: "", others: aRejecter + ", deadLetter: console", key: "deadLetter: {parquet: {path: bad}}", want: "jobs/bad] OnBadRecord:2"},
	{section: "deadLetter", others: "parquet: {path: a}", key: "parquet: {path: bad}", want: "jobs/bad] "},
	{section: "deadLetter", others: "parquet: {path: a}", replaces: "parquet", key: "sql: {connection: b, table: bad}", want: "DeadLetter:table bad in postgres://h/b"},
	{section: "deadLetter", others: "parquet: {path: a}", replaces: "parquet", key: "delta: {path: bad}", want: "DeadLetter:DeltaSink["},
	{section: "deadLetter", others: "parquet: {path: a}", replaces: "parquet", key: "console: {}", want: "DeadLetter:console"},
	{section: "sources", others: aTopic, key: "onTombstone: skip", want: "SkipTombstones:true"},
	{section: "sources", others: aJSON, key: "onTombstone: keep", want: "SkipTombstones:false"},

	{section: "connections", others: aLogin, key: "protocol: sasl-plaintext", want: "security.protocol:SASL_PLAINTEXT"},
	{section: "connections", others: aLogin, key: "mechanism: scram_sha_512", want: "sasl.mechanism:SCRAM-SHA-512"},
	{section: "connections", others: aLogin, key: "username: alice", want: "alice"},
	{section: "connections", others: aLogin, key: "password: hunter2", want: "hunter2"},
	{section: "connections", others: "brokers: b:1", key: "caFile: ca.pem", want: "jobs/ca.pem", needsFile: true},
	{section: "connections", others: "brokers: b:1, certFile: c, keyFile: k", key: "certFile: me.pem", want: "jobs/me.pem", needsFile: true},
	{section: "connections", others: "brokers: b:1, certFile: c, keyFile: k", key: "keyFile: me.key", want: "jobs/me.key", needsFile: true},
	{section: "connections", others: "brokers: b:1, certFile: c, keyFile: k", key: "keyPassword: hunter2", want: "hunter2", needsFile: true},
	{section: "connections", others: "brokers: b:1", key: "token: hunter2", want: "hunter2"},
	{section: "connections", others: anOAuth, key: `tokenUrl: "https://idp.invalid/other"`, want: "idp.invalid/other"},
	{section: "connections", others: anOAuth, key: "clientId: alice", want: "alice"},
	{section: "connections", others: anOAuth, key: "clientSecret: hunter2", want: "hunter2"},
	{section: "connections", others: anOAuth, key: "scope: reading", want: "reading"},
	{section: "connections", others: "brokers: b:1, principal: p@R, keytab: k", key: "principal: alice@R", want: "alice@R", needsFile: true},
	{section: "connections", others: "brokers: b:1, principal: p@R, keytab: k", key: "keytab: my.keytab", want: "jobs/my.keytab", needsFile: true},
	{section: "connections", others: "brokers: b:1, ticketCache: c", key: "ticketCache: tickets", want: "jobs/tickets", needsFile: true},
	{section: "connections", others: "brokers: b:1, ticketCache: c", key: "kerberosConfig: krb5.conf", want: "jobs/krb5.conf", needsFile: true},
	{section: "connections", others: "brokers: b:1, ticketCache: c", key: "serviceName: streams", want: "streams", needsFile: true},
	{section: "connections", others: aKey, key: "region: us-east-2", want: "us-east-2"},
	{section: "connections", others: aKey, key: "accessKey: alice", want: "alice"},
	{section: "connections", others: aKey, key: "secretKey: hunter2", want: "hunter2"},
	{section: "connections", others: aKey, key: "sessionToken: hunter2", want: "hunter2"},
	{section: "connections", others: anIAM, key: "profile: staging", want: "staging"},
	{section: "connections", others: aKey, key: "roleArn: arn:aws:iam::1:role/etl", want: "role/etl"},
	{section: "connections", others: "brokers: b:1, kafka.security.protocol: SSL", key: "kafka.ssl.truststore.location: ca.pem", want: "ssl.truststore.location:jobs/ca.pem", needsFile: true},
	{section: "database", others: "url: 'postgres://h/d'", key: "url: sqlite:data/my.db", want: "URL:sqlite:jobs/data/my.db"},
	{section: "database", others: "url: 'postgres://h/d'", key: "username: alice", want: "URL:postgres://alice@h/d"},
	{section: "database", others: "url: 'jdbc:mysql://etl@h/d'", key: "password: a@b/c", want: "URL:mysql://etl:a%40b%2Fc@h/d"},

	{section: "store", others: "region: r", key: "endpoint: store.invalid", want: "Endpoint:store.invalid"},
	{section: "store", others: "region: r", key: "pathStyle: false", want: "PathStyle:false"},
	{section: "store", others: "region: r", key: "checksum: CRC32", want: "Checksum:crc32"},
	{section: "store", others: "region: r", key: "sse: aes256", want: "SSE:AES256"},
	{section: "store", others: "region: r", key: "kmsKeyId: alias/lake", want: "KMSKeyID:alias/lake"},
	{section: "store", others: "region: r", key: "region: eu-west-3", want: "Region:eu-west-3"},
	{section: "store", others: "region: r", key: "profile: etl", want: "Profile:etl"},
	{section: "store", others: "accessKey: a, secretKey: s", key: "secretKey: a&b/c", want: "AccessKey:a SecretKey:a&b/c "},
	{section: "store", others: "accessKey: a, secretKey: s", key: "sessionToken: t", want: "SessionToken:t "},
	{section: "", others: aJob + ", connections: {s: {region: r}}, checkpoint: 's3://lake/c'", key: "checkpointConnection: s", want: "Checkpoint:s3://lake/c UploadBuffer:33554432 PathStyle:default {Endpoint: Region:r "},
	{section: "", others: aJob + ", checkpoint: 's3://lake/c', transforms: [dedup: {key: key, within: 1h}]", key: "stateCache: fast", want: "State:s3://lake/c/weir/state/all Cache:jobs/fast\n"},

	{section: "parquet", others: "path: 's3a://lake/a'", key: "connection: s", want: "Folder:s3a://lake/a UploadBuffer:33554432 PathStyle:default {Endpoint: Region:r "},
	{section: "parquet", others: "path: p", key: "path: lake/orders", want: "Folder:jobs/lake/orders\n"},
	{section: "parquet", others: "path: p", key: "partitionBy: 'topic, partition'", want: "PartitionBy:[topic partition]"},
	{section: "parquet", others: "path: p", key: "compression: ZSTD", want: "Compression:zstd"},
	{section: "parquet", others: "path: p", key: "compression: uncompressed", want: "Compression:none"},
	{section: "parquet", others: "path: p", key: "targetFileSize: 64MB", want: "TargetFileSize:64000000"},
	{section: "parquet", others: "path: p", key: "onSchemaChange: add_columns", want: "OnSchemaChange:1"},
	{section: "parquet", others: "path: p", key: "sparkMetadata: true", want: "SparkMetadata:true"},

	{section: "delta", others: "path: 's3a://lake/a'", key: "connection: s", want: "Folder:s3a://lake/a UploadBuffer:33554432 PathStyle:default {Endpoint: Region:r "},
	{section: "delta", others: "path: p", key: "path: lake/orders", want: "Folder:jobs/lake/orders\n"},
	{section: "delta", others: "path: p", key: "maintenance: off", want: "NoMaintenance:true"},
	{section: "delta", others: "path: p, key: offset", key: "mode: upsert", want: "DeltaSink["},
	{section: "delta", others: "path: p, key: offset, mode: upsert", key: "key: [topic, key]", want: "Key:[topic key]"},
	{section: "delta", others: "path: p, key: offset, mode: upsert", key: "sequenceBy: timestamp", want: "SequenceBy:timestamp"},
	{section: "delta", others: "path: p, key: offset, mode: upsert", key: "deleteWhen: offset > 7", want: "DeleteField:_weir_delete"},
	{section: "delta", others: "path: p, key: offset, mode: upsert", key: "deletionVectors: false", want: "NoDeletionVectors:true"},
	{section: "delta", others: "path: p, key: offset, mode: upsert", key: "indexCache: fast", want: "IndexCache:jobs/fast"},
	{section: "delta", others: "path: p", key: "partitionBy: topic", want: "PartitionBy:[topic]"},
	{section: "delta", others: "path: p", key: "compression: uncompressed", want: "Compression:uncompressed"},
	{section: "delta", others: "path: p", key: "targetFileSize: 64MB", want: "TargetFileSize:64000000"},
	{section: "delta", others: "path: p", key: "onSchemaChange: ignore", want: "OnSchemaChange:2"},
	{section: "sql", others: aTable, key: "connection: b", want: "postgres://h/b"},
	{section: "sql", others: aTable, key: "table: Sales.Orders", want: "Table:Sales.Orders"},
	{section: "sql", others: aTable + ", key: offset", key: "mode: upsert", want: "Mode:1"},
	{section: "sql", others: aTable + ", key: offset, mode: upsert", key: "key: [topic, key]", want: "Key:[topic key]"},
	{section: "sql", others: aTable + ", key: offset, mode: upsert", key: "sequenceBy: timestamp", want: "SequenceBy:timestamp"},
	{section: "sql", others: aTable, key: "mapping: {timestampType: Time_Type}", want: "{Field:timestampType Column:Time_Type}"},
	{section: "sql", others: aTable, key: "createTable: false", want: "RequireTable:true"},
	{section: "sql", others: aTable, key: "onSchemaChange: ignore", want: "OnSchemaChange:2"},
	{section: "console", key: "numRows: 3", want: "NumRows:3 "},
	{section: "console", key: "truncate: false", want: "WholeValues:true"},
}

func actionCases(section string) []keyCase {
	const anAction = "connection: a, sql: SELECT 1"
	list := map[string]string{"preActions": "Pre", "postActions": "Post"}[section]
	return []keyCase{
		{section: section, others: anAction, key: "connection: b", want: list + ":[{Database:postgres://h/b"},
		{section: section, others: anAction, key: "sql: SELECT 2", want: "SQL:SELECT 2"},
		{section: section, others: anAction, replaces: "sql", key: "file: ../testdata/prepare.sql", want: "File:testdata/prepare.sql"},
		{section: section, others: anAction, replaces: "sql", key: "call: etl.prepare", want: "Call:etl.prepare"},
		{section: section, others: "connection: a, call: p", key: `args: [":batchId", 7, "a, b", null, true]`, want: "Args:[:batchId 7 a, b <nil> true]"},
		{section: section, others: anAction, key: "when: once", want: "When:1"},
		{section: section, others: anAction, key: "when: batch", want: "When:2"},
		{section: section, others: anAction, key: "ignoreError: true", want: "IgnoreError:true"},
		{section: section, others: anAction, key: "enabled: false", want: "Hook:false"},
		{section: section, others: anAction, key: "transactional: false", want: "NoTransaction:true"},
		{section: section, others: anAction, key: "timeout: 5s", want: "Timeout:5s"},
	}
}

func allKeyCases() []keyCase {
	return slices.Concat(keyCases, transformCases, payloadCases, csvCases, prepareCases, changeCases, tableCases(), actionCases("preActions"), actionCases("postActions"))
}

func (c keyCase) name() string {
	name, _, _ := strings.Cut(c.key, ": ")
	return name
}

// jobs gives the job without the key, and with it.
func (c keyCase) jobs(t testing.TB) (without, with string) {
	// YAML lets a key that is written out override a merged one.
	merged := c.others
	if c.replaces != "" {
		entries := strings.Split(merged, ", ")
		merged = strings.Join(slices.DeleteFunc(entries, func(e string) bool { return strings.HasPrefix(e, c.replaces+":") }), ", ")
	}
	job := cmp.Or(sectionJobs[c.section], transformJobs[c.section], tableJobs[c.section])
	if job == "" {
		t.Fatalf("no job for section %q", c.section)
	}
	return strings.Replace(job, "@", c.others, 1), strings.Replace(job, "@", "<<: {"+merged+"}, "+c.key, 1)
}

func TestEachKeyTakesEffect(t *testing.T) {
	for _, c := range allKeyCases() {
		t.Run(c.section+"."+c.name(), func(t *testing.T) {
			without, with := c.jobs(t)
			l, err := fixture{files: schemaFiles}.build(t, with)
			if err != nil && (!c.needsFile || strings.Contains(err.Error(), "unknown key")) {
				t.Fatal(err)
			}
			if got := settings(l); !strings.Contains(got, c.want) {
				t.Errorf("%s does not give %q:\n%s", c.key, c.want, got)
			}
			if l, _ = (fixture{}).build(t, without); strings.Contains(settings(l), c.want) {
				t.Errorf("the job has %q without %s too", c.want, c.key)
			}
		})
	}
}

func TestEveryKeyHasACase(t *testing.T) {
	// These are refused.
	covered := map[string]bool{"deadLetter.from": true, "deadLetter.transforms": true, "deadLetter.outputMode": true}
	for _, c := range allKeyCases() {
		section, name := strings.NewReplacer("database", "connections", "store", "connections", "lateDedup", "dedup", "lateJoin", "join").Replace(c.section), c.name()
		if strings.HasPrefix(name, "kafka.") {
			name = "kafka.*"
		}
		// A key cannot take effect unless its section does.
		for _, path := range []string{strings.TrimPrefix(section+"."+name, "."), section, "sinks", "sinks." + section, "transforms." + section} {
			covered[path] = true
		}
	}
	for _, path := range keys.Paths[jobSpec]() {
		if !covered[path] {
			t.Errorf("%s has no entry in keyCases", path)
		}
	}
}
