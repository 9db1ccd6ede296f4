"""Spark's turns on a Parquet folder and a Delta table: write to both, or read both."""

import sys

from pyspark.sql import SparkSession, functions

FORMATS = ("parquet", "delta")
spark = SparkSession.builder.getOrCreate()


def write(folder: str, brokers: str, topic: str) -> None:
    """Run both queries until killed."""
    for kind in FORMATS:
        source = spark.readStream.format("kafka").option("kafka.bootstrap.servers", brokers)
        source.option("subscribe", topic).option("startingOffsets", "earliest")
        records = source.option("maxOffsetsPerTrigger", 30).load()
        value = functions.from_json(
            records.value.cast("string"), "id BIGINT, ts TIMESTAMP, part STRING"
        )
        rows = records.select(value.alias("v"), "partition", "offset").selectExpr(
            "v.*", "partition AS kafka_partition", "offset AS kafka_offset"
        )
        writer = rows.writeStream.format(kind).partitionBy("part")
        writer.option("checkpointLocation", f"{folder}/{kind}-checkpoint")
        writer.start(f"{folder}/{kind} out")
    sys.stdin.read()


def read(folder: str) -> None:
    """Print the rows, their distinct offsets and ids, and how many have the right values."""
    for kind in FORMATS:
        rows = spark.read.format(kind).load(f"{folder}/{kind} out")
        counts = rows.selectExpr(
            "count(*)",
            "count(DISTINCT kafka_partition, kafka_offset)",
            "count(DISTINCT id)",
            "count_if(unix_micros(ts) = 1700000000000001 + id * 1000000"
            " AND part = concat('p:', id % 2, ' +'))",
        )
        print(kind, *counts.collect()[0])


globals()[sys.argv[1]](*sys.argv[2:])
