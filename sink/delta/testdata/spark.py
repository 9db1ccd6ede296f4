"""Serve one Spark session to a Go test: a JSON request and a reply on each line."""

import json
import sys

import pyarrow.parquet
from pyspark.sql import SparkSession, functions

spark = SparkSession.builder.getOrCreate()


def sql(statement: str) -> str:
    return " ".join(str(v) for row in spark.sql(statement).collect() for v in row)


def dump(path: str, into: str) -> str:
    """Copy a table into one file, and count the rows that a filter on all their values finds."""
    table = spark.read.format("delta").load(path)
    pyarrow.parquet.write_table(table.orderBy("id").toArrow(), into)
    flat = [name for name, kind in table.dtypes if "<" not in kind]
    types = dict(table.dtypes)
    found = 0
    for row in table.select([table[c].cast("string") for c in flat]).collect():
        match = table
        for name, value in zip(flat, row, strict=True):
            if value is None:
                match = match.where(table[name].isNull())
            elif types[name] != "binary":
                match = match.where(table[name] == functions.lit(value).cast(types[name]))
        found += len(match.select("id").collect())
    return str(found)


def replay(path: str, query: str, batch: str) -> str:
    """Append a row as that batch of a streaming query would."""
    writer = spark.sql("SELECT -1L AS id, 'again' AS part").write.format("delta").mode("append")
    writer.option("txnAppId", query).option("txnVersion", batch).save(path)
    return ""


def stream(path: str, folder: str) -> str:
    """Read what is new in a table as a stream, and count all rows and ids that it has given."""
    rows = spark.readStream.format("delta").load(path)
    writer = rows.writeStream.option("checkpointLocation", f"{folder}/checkpoint")
    writer.trigger(availableNow=True).start(f"{folder}/rows", format="parquet").awaitTermination()
    ids = [row.id for row in spark.read.parquet(f"{folder}/rows").collect()]
    return f"{len(ids)} {len(set(ids))}"


def create_with_features(path: str) -> str:
    """Make a table that holds the ids 0 and 2, with a deletion vector and a V2 checkpoint."""
    # SQL declares generated columns only for a catalog's tables, but the builder takes a path.
    jvm = spark._jvm
    assert jvm is not None
    tables = jvm.io.delta.tables.DeltaTable
    part = tables.columnBuilder(spark._jsparkSession, "part").dataType("STRING")
    builder = tables.create(spark._jsparkSession).location(path)
    builder.addColumn("id", "BIGINT").addColumn("code", "CHAR(3)").addColumn("n", "INT")
    builder.addColumn("s", "STRUCT<v: VARCHAR(2)>")
    builder.addColumn(part.generatedAlwaysAs("concat('p', coalesce(n, 0))").build())
    builder.partitionedBy(jvm.PythonUtils.toSeq(["part"]))
    for key, value in {
        "columnMapping.mode": "id",
        "enableRowTracking": "true",
        "enableDeletionVectors": "true",
        "checkpointPolicy": "v2",
        "checkpointInterval": "3",
        "checkpoint.writeStatsAsStruct": "true",
        "checkpoint.writeStatsAsJson": "false",
        "feature.checkpointProtection": "supported",
    }.items():
        builder.property(f"delta.{key}", value)
    builder.execute()
    table = f"delta.`{path}`"
    sql(f"ALTER TABLE {table} ADD CONSTRAINT known CHECK (code IS NULL OR code NOT LIKE 'no%')")
    sql(f"INSERT INTO {table} (id, code) SELECT id, 'abc' FROM range(0, 3, 1, 1)")
    return sql(f"DELETE FROM {table} WHERE id = 1")


for line in sys.stdin:
    name, *args = json.loads(line)
    print("reply", json.dumps(globals()[name](*args)), flush=True)
