package main

import (
	"math"

	"github.com/weir/weir/benchmarks/internal/workload"
)

// A system is Weir or one of its peers.
type system string

const (
	weir   system = "weir"
	native system = "native"
	psql   system = "psql"
	spark  system = "spark"
	// The baseline is another build of Weir, which runs whatever Weir does.
	baseline system = "baseline"
	// The floors only fetch and decompress.
	weirFloor  system = "floor"
	franzFloor system = "franz"
)

var systems = []system{weir, baseline, weirFloor, franzFloor, native, psql, spark}

func (s system) String() string { return string(s) }

func (s system) title() string {
	return map[system]string{
		weir: "Weir", baseline: "Baseline", native: "Native pipeline", psql: "`psql \\copy`", spark: "Spark, warm",
		weirFloor: "Weir's Kafka source", franzFloor: "franz-go's `PollFetches`",
	}[s]
}

func (s system) writes() bool { return s != weirFloor && s != franzFloor }

// A kind says where a row's job writes and which figures it is run for.
type kind int

const (
	toParquet kind = iota
	toPostgres
	toDelta
	smallBatches
	peakMemory
)

// A row is one job, which several systems run.
type row struct {
	// name is for the -rows flag. The two memory rows share one, as do the partitions rows.
	name, title string
	kind        kind
	workload    workload.Workload
	records     int
	batch       int
	partitions  int
	systems     []system
	// work is nil if the rows are written as they are read.
	work *work
}

func (r row) String() string { return r.name }

// sameValues reports whether two rows read the same values into the same kind of
// target, so that their times can be compared.
func (r row) sameValues(other row) bool {
	return r.workload.Values == other.workload.Values && r.kind == other.kind && r.records == other.records
}

// Neighbors with the same values take turns.
var rows = []row{
	{"events", "events", toParquet, workload.Events, 10_000_000, 1_000_000, workload.Partitions, []system{weir, weirFloor, franzFloor, native, spark}, nil},
	{"partitions", "1 partition", toParquet, workload.Events, 10_000_000, 1_000_000, 1, []system{weir}, nil},
	{"partitions", "1,000 partitions", toParquet, workload.Events, 10_000_000, 1_000_000, 1_000, []system{weir}, nil},
	{"avro", "avro", toParquet, workload.AvroEvents, 10_000_000, 1_000_000, workload.Partitions, []system{weir, spark}, nil},
	{"protobuf", "protobuf", toParquet, workload.ProtobufEvents, 10_000_000, 1_000_000, workload.Partitions, []system{weir}, nil},
	{"csv", "csv", toParquet, workload.CSVEvents, 10_000_000, 1_000_000, workload.Partitions, []system{weir}, nil},
	{"derive", "filter and derive", toParquet, workload.Events, 10_000_000, 1_000_000, workload.Partitions, []system{weir, spark}, deriving},
	{"aggregate", "aggregate", toParquet, workload.Events, 10_000_000, 1_000_000, workload.Partitions, []system{weir, spark}, windowing},
	{"groups", "many groups", toParquet, workload.Events, 10_000_000, 1_000_000, workload.Partitions, []system{weir, spark}, totaling},
	{"lookup", "lookup", toParquet, workload.Events, 10_000_000, 1_000_000, workload.Partitions, []system{weir, spark}, lookingUp},
	{"shuffled", "shuffled", toParquet, workload.Shuffled, 5_000_000, 1_000_000, workload.Partitions, []system{weir, weirFloor, franzFloor, native, spark}, nil},
	// Arrow's JSON reader cannot read an object into a map.
	{"nested", "nested", toParquet, workload.Nested, 5_000_000, 1_000_000, workload.Partitions, []system{weir, weirFloor, franzFloor, spark}, nil},
	{"dedup", "dedup", toParquet, workload.Repeats, 5_000_000, 1_000_000, workload.Partitions, []system{weir, spark}, deduplicating},
	{"join", "join", toParquet, workload.Events, 3_000_000, 1_000_000, workload.Partitions, []system{weir, spark}, joining},
	{"keys", "distinct keys", toParquet, workload.Keys, 20_000_000, 1_000_000, workload.Partitions, []system{weir}, remembering},
	{"postgres", "postgres", toPostgres, workload.Events, 2_000_000, 1_000_000, workload.Partitions, []system{weir, psql, spark}, nil},
	{"small", "small batches", smallBatches, workload.Events, 100_000, 1_000, workload.Partitions, []system{weir, spark}, nil},
	{"memory", "memory, a tenth", peakMemory, workload.Events, 1_000_000, 250_000, workload.Partitions, []system{weir}, nil},
	{"memory", "memory, all", peakMemory, workload.Events, 10_000_000, 250_000, workload.Partitions, []system{weir}, nil},
	{"upsert", "upsert", toDelta, workload.Events, 3_000_000, 500_000, workload.Partitions, []system{weir, spark}, upserting},
}

// scaled returns the row with a share of its records. The memory rows and those with
// state keep their number of batches, and the others their size. Many partitions
// become fewer rather than hold less than a full-size batch takes from each.
func (r row) scaled(scale float64) row {
	if r.work != nil {
		scale = max(scale, float64(r.work.least)/float64(r.records))
	}
	share := func(n int) int { return int(math.Round(float64(n) * scale)) }
	r.records = share(r.records)
	switch {
	case r.partitions > workload.Partitions && r.records < r.batch:
		r.partitions = r.partitions * r.records / r.batch
		r.title = grouped(float64(r.partitions)) + " partitions"
	case r.kind == peakMemory, r.work != nil && r.work.stateful:
		r.batch = share(r.batch)
	case r.kind == smallBatches:
		r.records = max(r.records, 5*r.batch)
	}
	return r
}
