"""Runs the job twice in one Spark session, and reports the second, warm, run.

CPU time and memory are the JVM's; this Python process is left out.
The only argument is the job, as JSON; the output is its usage, as JSON.
"""

import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import usage
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql.avro.functions import from_avro
from pyspark.sql.functions import broadcast, col, expr, from_json, row_number, window
from pyspark.sql.streaming.query import StreamingQuery

LARGE_FETCHES = {
    "kafka.max.poll.records": "10000",
    "kafka.max.partition.fetch.bytes": "4194304",
    "kafka.receive.buffer.bytes": "1048576",
}
WARMING_BATCHES = 2
JDBC = {
    "driver": "org.postgresql.Driver",
    "user": "postgres",
    "reWriteBatchedInserts": "true",
    "batchsize": "20000",
}


def read(spark: SparkSession, job: dict[str, Any]) -> DataFrame:
    options = {
        "kafka.bootstrap.servers": job["brokers"],
        "subscribe": job["topic"],
        "startingOffsets": "earliest",
        "maxOffsetsPerTrigger": str(job["batch"]),
    }
    if not job["small_batches"]:
        options |= LARGE_FETCHES
    records = spark.readStream.format("kafka").options(**options).load()
    if job["format"] == "avro":
        parsed = from_avro(col("value"), job["schema"])
    else:
        parsed = from_json(col("value").cast("string"), job["schema"])
    return records.select(parsed.alias("row")).select("row.*")


def transformed(spark: SparkSession, job: dict[str, Any]) -> DataFrame:
    """Does what work.go has Weir do."""
    rows = read(spark, job)
    if job["row"] == "derive":
        return rows.where("price >= 50").selectExpr(
            "*",
            "CAST(ts AS DATE) AS day",
            "price * quantity AS total",
            "CASE WHEN is_mobile THEN 'mobile' ELSE 'desktop' END AS channel",
        )
    if job["row"] == "lookup":
        # The warm run finds the table in the cache that the cold one has filled.
        users = spark.read.parquet(job["users"]).cache()
        return rows.join(broadcast(users), "user_id").select(*rows.columns, *users.columns[1:])
    totals = [
        expr("count(*) AS events"),
        expr("sum(CAST(price AS DECIMAL(12,2))) AS revenue"),
    ]
    if job["row"] == "aggregate":
        minutes = rows.withWatermark("ts", "10 minutes").groupBy(
            window("ts", "1 minute"), "country", "event_type"
        )
        return minutes.agg(*totals).selectExpr(
            "window.start AS minute", "country", "event_type", "events", "revenue"
        )
    if job["row"] == "groups":
        return rows.groupBy("user_id").agg(*totals)
    if job["row"] == "dedup":
        return rows.withWatermark("ts", "1 hour").dropDuplicatesWithinWatermark(["event_id"])
    if job["row"] == "join":
        logins = read(spark, job | {"topic": job["right_topic"], "schema": job["right_schema"]})
        logins = logins.withColumnRenamed("user_id", "login_user")
        near = "login_ts >= ts - INTERVAL 1 HOUR AND login_ts <= ts + INTERVAL 1 HOUR"
        pairs = rows.withWatermark("ts", "1 hour").join(
            logins.withWatermark("login_ts", "1 hour"), expr(f"user_id = login_user AND {near}")
        )
        others = [name for name in rows.columns if name != "user_id"]
        return pairs.select("user_id", *others, "device", "login_ts")
    return rows


def run(spark: SparkSession, job: dict[str, Any], folder: str, table: str) -> StreamingQuery:
    """Drains the topic into the job's database if it has one, and else into Parquet.

    In update mode the cold run stores the rows that are compared, and the warm one none.
    """

    def insert(batch: DataFrame, _: int) -> None:
        batch.write.jdbc(job["jdbc_url"], table, mode="append", properties=JDBC)

    def append(batch: DataFrame, _: int) -> None:
        batch.write.parquet(f"{job['dir']}/out", mode="append")

    writer = transformed(spark, job).writeStream.trigger(availableNow=True)
    writer = writer.option("checkpointLocation", f"{folder}/checkpoint")
    if job["jdbc_url"]:
        query = writer.foreachBatch(insert).start()
    elif job["row"] == "groups" and table == "cold":
        query = writer.outputMode("update").foreachBatch(append).start()
    elif job["row"] == "groups":
        query = writer.outputMode("update").format("noop").start()
    else:
        query = writer.format("parquet").option("compression", "snappy").start(f"{folder}/out")
    query.awaitTermination()
    return query


def merge(
    spark: SparkSession, job: dict[str, Any], folder: str, vectors: bool, batches: int
) -> StreamingQuery:
    """Upserts each user's newest row of so many batches into a new Delta table."""
    rows, table = read(spark, job), f"delta.`{folder}/out`"
    spark.sql(
        f"CREATE TABLE {table} ({job['schema']}) USING delta "
        f"TBLPROPERTIES (delta.enableDeletionVectors = {vectors})"
    )

    def upsert(batch: DataFrame, number: int) -> None:
        if number >= batches:
            return
        newest = Window.partitionBy("user_id").orderBy(col("ts").desc())
        ranked = batch.withColumn("rank", row_number().over(newest))
        ranked.where("rank = 1").drop("rank").createOrReplaceTempView("changes")
        batch.sparkSession.sql(
            f"MERGE INTO {table} t USING changes s ON t.user_id = s.user_id "
            "WHEN MATCHED AND s.ts >= t.ts THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
        )

    writer = rows.writeStream.trigger(availableNow=True).foreachBatch(upsert)
    query = writer.option("checkpointLocation", f"{folder}/checkpoint").start()
    query.awaitTermination()
    return query


def timed(jvm: int, work: Callable[[], StreamingQuery]) -> dict[str, Any]:
    os.sync()
    start, cpu = time.perf_counter(), usage.cpu_seconds(jvm)
    query = work()
    return {
        "seconds": time.perf_counter() - start,
        "cpu_seconds": usage.cpu_seconds(jvm) - cpu,
        "peak_bytes": usage.peak_bytes(jvm),
        "progress": [json.loads(batch.json) for batch in query.recentProgress],
    }


def faster_merge(spark: SparkSession, job: dict[str, Any], jvm: int) -> dict[str, Any]:
    """Warms up and times MERGE with and without deletion vectors, and keeps the faster's table."""
    results = {}
    for vectors in (True, False):
        merge(spark, job, f"{job['dir']}/cold-{vectors}", vectors, WARMING_BATCHES)
    for vectors in (True, False):
        folder = f"{job['dir']}/warm-{vectors}"
        results[folder] = timed(jvm, partial(merge, spark, job, folder, vectors, sys.maxsize))
    faster = min(results, key=lambda folder: results[folder]["seconds"])
    os.rename(f"{faster}/out", f"{job['dir']}/out")
    return results[faster]


def main() -> None:
    job = json.loads(sys.argv[1])
    spark = SparkSession.builder.getOrCreate()
    gateway: Any = spark.sparkContext._gateway
    jvm = gateway.proc.pid

    if job["row"] == "upsert":
        result = faster_merge(spark, job, jvm)
    else:
        run(spark, job, f"{job['dir']}/cold", "cold")
        shutil.rmtree(f"{job['dir']}/cold")
        # The first run's state would otherwise stay in the heap.
        gateway.jvm.org.apache.spark.sql.execution.streaming.state.StateStore.stop()
        result = timed(jvm, partial(run, spark, job, job["dir"], "events"))
    spark.stop()
    print(json.dumps(result))


if __name__ == "__main__":
    main()
