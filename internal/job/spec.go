package job

import (
	"time"

	"github.com/weir/weir/internal/job/keys"
)

// The tagged structs of this package are the job file's keys. Package keys
// explains the tags, and docs/job-file.md is generated from them.

type jobSpec struct {
	Name        string              `key:"name" like:"queryName,id" doc:"The job's identity in its sinks; by default the file's name without its extension. Under a new name, the sinks see another job."`
	Notes       string              `key:"notes,empty" like:"description" doc:"Free text, shown by weir status."`
	Connections connectionList      `key:"connections" doc:"Kafka clusters, databases and object stores, by a name of your choice."`
	Sources     []sourceSpec        `key:"sources,required" like:"input,inputs" doc:"What to read. The columns of several sources are matched by name, and one that a source lacks is null in its rows."`
	Tables      keys.Map[tableSpec] `key:"tables" like:"lookups,lookup,lookupTables,dimensions" doc:"Tables that a query can join, by a name of your choice; see [lookups](lookups.md)."`
	Transforms  []stepSpec          `key:"transforms" like:"transformations,steps,pipeline" doc:"Steps that change the rows, in order; see [transforms](transforms.md)."`
	PreActions  []actionSpec        `key:"preActions" doc:"SQL to run, in order, before rows are written."`
	Sinks       []sinkSpec          `key:"sinks,required,named" like:"output,outputs" doc:"Where to write. Each sink gets every row unless it says from, and they commit in this order."`
	DeadLetter  *sinkSpec           `key:"deadLetter,named" like:"dlq,deadLetters,deadLetterQueue,badRecordsPath" doc:"One sink for the bad records of sources with onBadRecord: deadLetter, and the late rows of aggregates and of steps with onLate: deadLetter."`
	PostActions []actionSpec        `key:"postActions" doc:"SQL to run, in order, after rows are written."`
	Trigger     trigger             `key:"trigger" default:"0s" like:"processingTime,interval" doc:"The interval between a stream's batches; or availableNow, which reads what is there and ends; once, which does so in one batch; or batch, a backfill."`
	Checkpoint  string              `key:"checkpoint" like:"checkpointLocation,checkpointDir" doc:"The folder of the job's offset and commit logs, on a disk or in S3. Required, unless the trigger is batch or the only sink is the console. A job with groupMode: balance has none."`
	StopWhen    stopSpec            `key:"stopWhen" doc:"Conditions that end a run. The first that holds does."`
	MemoryLimit keys.Size           `key:"memoryLimit,positive" default:"256MiB" doc:"The budget for buffers, at least 16MiB. It also paces the garbage collector."`
	Workers     int                 `key:"workers,positive" like:"parallelism,threads" doc:"How many ranges are read at once, up to 1024; by default the number of cores."`
	TimeZone    timeZone            `key:"timeZone" default:"UTC" doc:"The zone of times that name none, such as Europe/Paris or +02:00."`

	CheckpointConnection string `key:"checkpointConnection" doc:"The object store of an s3:// checkpoint; by default that of a sink in the same bucket."`
	StateCache           string `key:"stateCache" doc:"The local folder that caches the state of an s3:// checkpoint; by default ~/.cache/weir/state."`
}

type stopSpec struct {
	Records         int64         `key:"records" doc:"After exactly this many records. 0 stops as soon as there is nothing to read, and a negative number never."`
	Idle            time.Duration `key:"idle,positive" doc:"Once there has been nothing to read for this long."`
	LagBelow        int64         `key:"lagBelow,positive" doc:"Once fewer offsets than this wait to be read."`
	ThroughputBelow float64       `key:"throughputBelow,positive" doc:"Once fewer records than this are read per second, over ten seconds or two trigger intervals."`
	After           time.Duration `key:"after,positive" doc:"This long after the start."`
}
