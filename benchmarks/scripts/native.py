"""The native pipeline: librdkafka into Arrow C++ into Parquet, one process a core.

It keeps no checkpoint and syncs nothing. The clock starts after the imports.
The only argument is the job, as JSON; the output is its usage, as JSON.
"""

import json
import multiprocessing
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet
import usage
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Message, TopicPartition

ROWS_PER_GROUP = 20_000
# A dictionary on any other column costs time and makes the files larger.
FEW_VALUES = ["event_type", "country", "user_agent", "quantity"]
TYPES = {
    "STRING": pa.string(),
    "BIGINT": pa.int64(),
    "INT": pa.int32(),
    "DOUBLE": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "TIMESTAMP": pa.timestamp("us", "UTC"),
}


def chunks(job: dict[str, Any], partitions: range) -> Iterator[bytes]:
    """Yields the partitions' values, a row group at a time, one on each line."""
    consumer = Consumer(
        {
            "bootstrap.servers": job["brokers"],
            "group.id": "native",
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            # By default a full queue stops fetching for a second.
            "fetch.queue.backoff.ms": 10,
            "fetch.wait.max.ms": 10,
        }
    )
    assigned = [TopicPartition(job["topic"], p, OFFSET_BEGINNING) for p in partitions]
    left = sum(consumer.get_watermark_offsets(p)[1] for p in assigned)
    consumer.assign(assigned)
    while left:
        values: list[Any] = []
        while left and len(values) < ROWS_PER_GROUP:
            # Small takes keep the messages in the processor's cache.
            messages = consumer.consume(min(left, 1000), timeout=60)
            if not messages:
                raise TimeoutError(f"{left} records never came")
            if error := messages[-1].error():
                raise KafkaException(error)
            values += map(Message.value, messages)
            left -= len(messages)
        yield b"\n".join(values)
    consumer.close()


def work(job: dict[str, Any], worker: int, workers: int) -> tuple[float, int]:
    """Writes one file, and returns the CPU time and peak memory of this process."""
    columns = (column.split() for column in job["schema"].split(","))
    schema = pa.schema([(name, TYPES[kind]) for name, kind in columns])
    parse = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
    read = pyarrow.json.ReadOptions(use_threads=False)
    path = Path(job["dir"], "out", f"{worker}.parquet")
    path.parent.mkdir(exist_ok=True)
    options = {"compression": "snappy", "use_dictionary": FEW_VALUES}
    with pyarrow.parquet.ParquetWriter(path, schema, **options) as writer:
        for chunk in chunks(job, range(worker, job["partitions"], workers)):
            writer.write_table(pyarrow.json.read_json(pa.BufferReader(chunk), read, parse))
    return usage.cpu_seconds(os.getpid()), usage.peak_bytes(os.getpid())


def main() -> None:
    job = json.loads(sys.argv[1])
    workers = min(job["cores"], job["partitions"])
    start = time.perf_counter()
    with multiprocessing.get_context("fork").Pool(workers, maxtasksperchild=1) as pool:
        used = pool.starmap(work, [(job, n, workers) for n in range(workers)], chunksize=1)
        seconds = time.perf_counter() - start
    cpu, peak = map(sum, zip(*used, strict=True))
    print(json.dumps({"seconds": seconds, "cpu_seconds": cpu, "peak_bytes": peak}))


if __name__ == "__main__":
    main()
