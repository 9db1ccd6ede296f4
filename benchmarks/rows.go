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
)

var systems = []system{weir, native, psql, spark}

func (s system) String() string { return string(s) }

func (s system) title() string {
	return map[system]string{weir: "Weir", native: "Native pipeline", psql: "`psql \\copy`", spark: "Spark, warm"}[s]
}

// A kind says where a row's job writes and which figures it is run for.
type kind int

const (
	toParquet kind = iota
	toPostgres
	smallBatches
	peakMemory
)

// A row is one job, which several systems run.
type row struct {
	// name is for the -rows flag. The two memory rows share one.
	name, title string
	kind        kind
	workload    workload.Workload
	records     int
	batch       int
	systems     []system
	// work is nil if the rows are written as they are read.
	work *work
}

func (r row) String() string { return r.name }

var rows = []row{
	{"events", "events", toParquet, workload.Events, 10_000_000, 1_000_000, []system{weir, native, spark}, nil},
	// These follow the row that they are compared with, before the machine's speed can drift.
	{"avro", "avro", toParquet, workload.AvroEvents, 10_000_000, 1_000_000, []system{weir, spark}, nil},
	{"protobuf", "protobuf", toParquet, workload.ProtobufEvents, 10_000_000, 1_000_000, []system{weir}, nil},
	{"derive", "filter and derive", toParquet, workload.Events, 10_000_000, 1_000_000, []system{weir, spark}, deriving},
	{"shuffled", "shuffled", toParquet, workload.Shuffled, 5_000_000, 1_000_000, []system{weir, native, spark}, nil},
	// Arrow's JSON reader cannot read an object into a map.
	{"nested", "nested", toParquet, workload.Nested, 5_000_000, 1_000_000, []system{weir, spark}, nil},
	{"dedup", "dedup", toParquet, workload.Repeats, 5_000_000, 1_000_000, []system{weir, spark}, deduplicating},
	{"join", "join", toParquet, workload.Events, 3_000_000, 1_000_000, []system{weir, spark}, joining},
	{"keys", "distinct keys", toParquet, workload.Keys, 20_000_000, 1_000_000, []system{weir}, remembering},
	{"postgres", "postgres", toPostgres, workload.Events, 2_000_000, 1_000_000, []system{weir, psql, spark}, nil},
	{"small", "small batches", smallBatches, workload.Events, 100_000, 1_000, []system{weir, spark}, nil},
	{"memory", "memory, a tenth", peakMemory, workload.Events, 1_000_000, 250_000, []system{weir}, nil},
	{"memory", "memory, all", peakMemory, workload.Events, 10_000_000, 250_000, []system{weir}, nil},
}

// scaled returns the row with a share of its records. The memory rows and those with
// state keep their number of batches, and the others their size.
func (r row) scaled(scale float64) row {
	share := func(n int) int { return int(math.Round(float64(n) * scale)) }
	r.records = share(r.records)
	switch {
	case r.kind == peakMemory, r.work != nil && r.work.stateful:
		r.batch = share(r.batch)
	case r.kind == smallBatches:
		r.records = max(r.records, 5*r.batch)
	}
	return r
}
