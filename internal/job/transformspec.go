package job

import (
	"time"

	"github.com/weir/weir/internal/job/keys"
)

type stepSpec struct {
	Filter  string           `key:"filter,sql" like:"where" doc:"Keeps the rows for which this is true. Each step has exactly one key besides from."`
	Derive  keys.Map[string] `key:"derive,sql" like:"withColumn,withColumns,add" doc:"Columns to add or replace, each with its expression: {day: CAST(ts AS DATE)}."`
	Select  []string         `key:"select,sql" like:"selectExpr,project" doc:"The only columns to keep, each an expression with an optional AS name."`
	Drop    []string         `key:"drop" like:"remove" doc:"Columns to remove."`
	Explode *explodeSpec     `key:"explode" like:"unnest,flatten" doc:"Makes a row of each element of an array, or each entry of a map."`
	Dedup   *dedupSpec       `key:"dedup" like:"deduplicate,deduplication,dropDuplicates,distinct" doc:"Drops repeats of a key. Not among a sink's own transforms."`
	Join    *joinSpec        `key:"join" doc:"Pairs the rows of two sources. Not among a sink's own transforms."`
	From    []string         `key:"from" like:"source" doc:"The ids of the sources whose rows the step takes; by default all."`
}

type explodeSpec struct {
	Column string   `key:"column,required,sql" doc:"An expression that gives an array or a map."`
	As     []string `key:"as" like:"alias,name" doc:"The element's name, or the names of a map's key and value. By default the element replaces its array, and a map gives key and value."`
	Outer  bool     `key:"outer" default:"false" doc:"Keeps a row without elements, with a null."`
}

type windowSpec struct {
	Within   time.Duration `key:"within,required,positive" like:"window,timeWindow" doc:"The furthest apart in time that two rows of one key still meet."`
	Lateness time.Duration `key:"lateness" like:"watermark,allowedLateness" doc:"How far a row may be behind the watermark and not be late; by default equal to within."`
	OnLate   string        `key:"onLate" enum:"pass,deadLetter" default:"pass" doc:"What happens to a late row. It is counted either way."`
}

type dedupSpec struct {
	Key       []string `key:"key,required,sql" like:"keys,by,on,idField" doc:"The columns or expressions that make rows repeats of each other."`
	EventTime string   `key:"eventTime,sql" doc:"A column or expression with a row's time; by default its record's timestamp."`
	windowSpec
}

type joinSpec struct {
	Left      string   `key:"left,required" doc:"A source's id."`
	Right     string   `key:"right,required" doc:"Another source's id."`
	On        []string `key:"on,required,sql" like:"key,keys,using" doc:"The keys: each a column of both sides, or left_name = right_name."`
	Type      string   `key:"type" enum:"inner,left" default:"inner" like:"how,joinType" doc:"With left, a left row without a partner is kept, with nulls."`
	Match     string   `key:"match" enum:"all,latest" default:"all" doc:"Every pair, or for each left row only the newest right row that is not after it."`
	EventTime []string `key:"eventTime,sql" doc:"A column or expression with a row's time, or the left's and the right's; by default its record's timestamp."`
	windowSpec
}
