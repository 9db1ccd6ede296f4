"""Prints what Spark Structured Streaming makes of each query in queries.sql.

The first argument is the folder of that file. With a second, "new", the
answers that answers.jsonl has already are printed as they are.

Each line of output is a JSON object: the query, its zone and watermark, and,
unless Spark finds a mistake in it, its columns and an answer for each output
mode. That is "refused" or "fails" with the reason, or else "batches": the rows
of each batch, or for complete mode those of the last. A row is a list of values
cast to STRING. A query that runs in no mode is also answered as a batch query.
"""

import json
import logging
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

STREAMS = ("orders", "clicks")
MODES = ("append", "update", "complete")

# These spare time on tiny inputs, and change no result.
SETTINGS = {
    "spark.master": "local[1]",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.sql.streaming.checkpoint.fileChecksum.enabled": "false",
    "spark.sql.streaming.checkpointFileManagerClass": (
        "org.apache.spark.sql.execution.streaming.checkpointing.FileSystemBasedCheckpointFileManager"
    ),
    "spark.hadoop.fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "spark.broadcast.compress": "false",
    "spark.buffer.pageSize": "1m",
}


def questions(folder: Path) -> Iterator[dict[str, Any]]:
    settings = {"zone": "UTC", "watermark": ""}
    for line in (folder / "queries.sql").read_text().splitlines():
        if setting := re.fullmatch(r"-- (zone|watermark): (.*)", line):
            settings[setting[1]] = setting[2]
        elif line and not line.startswith("--"):
            yield {"query": line.removesuffix(";"), **settings}


def reason(error: PySparkException) -> str:
    """Gives the cause's error class, or else the start of its message."""
    cause = str(error).split("terminated with exception: ")[-1]
    named = re.search(r"\[([A-Z_]{8,}[A-Z_.]*)\]", cause)
    return named[1] if named else re.split(r"[;\n]", cause)[0][:120]


def as_text(result: DataFrame) -> DataFrame:
    names = [f"c{i}" for i in range(len(result.columns))]
    return result.toDF(*names).select(F.to_json(F.array(*[F.col(n).cast("string") for n in names])))


class Oracle:
    def __init__(self, folder: Path, scratch: Path) -> None:
        self.scratch = scratch
        self.runs = 0
        self.schemas = json.loads((folder / "schemas.json").read_text())
        self.spark = SparkSession.builder.config(map=dict(SETTINGS)).getOrCreate()
        self.spark.sparkContext.setLogLevel("OFF")
        for name in STREAMS:
            shutil.copytree(folder / name, scratch / name)
            # The file source reads the oldest file first.
            for second, path in enumerate(sorted((scratch / name).iterdir()), start=1):
                os.utime(path, (second, second))
        users = self.spark.read.csv(str(folder / "users.csv"), self.schemas["users"], header=True)
        users.createTempView("users")
        self.spark.read.json(str(folder / "rates.json"), self.schemas["rates"]).createTempView(
            "rates"
        )

    def declare(self, watermark: str, streaming: bool) -> None:
        for name in STREAMS:
            reader = (
                self.spark.readStream.option("maxFilesPerTrigger", 1)
                if streaming
                else self.spark.read
            )
            rows = reader.json(str(self.scratch / name), self.schemas[name], mode="FAILFAST")
            (rows.withWatermark("ts", watermark) if watermark else rows).createOrReplaceTempView(
                name
            )

    def run(self, result: DataFrame, mode: str) -> dict[str, Any]:
        self.runs += 1
        writer = result.writeStream.format("memory").queryName("answer").outputMode(mode)
        writer = writer.option("checkpointLocation", str(self.scratch / f"checkpoint{self.runs}"))
        try:
            query = writer.trigger(availableNow=True).start()
        except PySparkException as error:
            return {"refused": reason(error)}
        try:
            query.awaitTermination()
        except PySparkException as error:
            return {"fails": reason(error)}
        sink = query._jsq.streamingQuery().sink()
        # Each tail has the rows of one batch and all after it. A Row prints as a list.
        last = sink.latestBatchId().get()
        tails = [
            json.loads(sink.dataSinceBatch(n - 1).mkString("[", ",", "]")) for n in range(last + 2)
        ]
        batches = [
            [row[0] for row in tail[: len(tail) - len(rest)]] for tail, rest in pairwise(tails)
        ]
        return {"batches": batches[-1:] if mode == "complete" else batches}

    def answer(self, question: dict[str, Any]) -> dict[str, Any]:
        self.spark.conf.set("spark.sql.session.timeZone", question["zone"])
        self.declare(question["watermark"], streaming=True)
        try:
            result = self.spark.sql(question["query"])
        except PySparkException as error:
            return {**question, "mistake": reason(error)}
        columns = [[f.name, f.dataType.simpleString()] for f in result.schema]
        modes = {mode: self.run(as_text(result), mode) for mode in MODES}
        if not any("batches" in answer for answer in modes.values()):
            self.declare("", streaming=False)
            try:
                rows = as_text(self.spark.sql(question["query"])).collect()
                modes["batch"] = {"batches": [[json.loads(row[0]) for row in rows]]}
            except PySparkException as error:
                modes["batch"] = {"fails": reason(error)}
        return {**question, "columns": columns, "modes": modes}


def main() -> None:
    folder = Path(sys.argv[1])
    logging.disable()
    stored = []
    if sys.argv[2:] == ["new"]:
        stored = [json.loads(line) for line in (folder / "answers.jsonl").read_text().splitlines()]
    with tempfile.TemporaryDirectory() as scratch:
        oracle = Oracle(folder, Path(scratch))
        for question in questions(folder):
            known = [answer for answer in stored if question.items() <= answer.items()]
            answer = known[0] if known else oracle.answer(question)
            print(json.dumps(answer, ensure_ascii=False, separators=(",", ":")), flush=True)
        oracle.spark.stop()


if __name__ == "__main__":
    main()
