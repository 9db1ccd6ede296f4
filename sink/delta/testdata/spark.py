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


for line in sys.stdin:
    name, *args = json.loads(line)
    print("reply", json.dumps(globals()[name](*args)), flush=True)
