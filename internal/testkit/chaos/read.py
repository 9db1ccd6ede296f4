"""Reads folders without Weir, and writes each row as a line of values between tabs.

Each argument is a JSON object: the reader, the folder, its columns, the file to
write and, for a folder that is first fetched from S3, where it is there.
"""

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

Rows = Iterable[Iterable[Any]]


def fetch(remote: dict[str, str], folder: Path) -> None:
    from pyarrow import fs

    path = remote.pop("path")
    store = fs.S3FileSystem(region="us-east-1", **remote)
    for found in store.get_file_info(fs.FileSelector(path, recursive=True)):
        if found.is_file:
            copy = folder / Path(found.path).relative_to(path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            with store.open_input_stream(found.path) as stream:
                copy.write_bytes(stream.read())


def read_files(files: list[str], columns: list[str]) -> Rows:
    """A column may be a call, such as md5(pad)."""
    import duckdb

    names = ", ".join(column if "(" in column else f'"{column}"' for column in columns)
    query = f"SELECT {names} FROM read_parquet(?, hive_partitioning = true)"
    return duckdb.execute(query, [files]).fetchall()


def read_listing(folder: Path, columns: list[str]) -> Rows:
    return read_files([f"{folder}/**/*.parquet"], columns)


def read_spark_log(folder: Path, columns: list[str]) -> Rows:
    """Reads the files of the last compaction and of every entry after it, as Spark does."""
    log = folder / "_spark_metadata"
    last = max(int(entry.stem) for entry in log.glob("[0-9]*"))
    first = max((int(entry.stem) for entry in log.glob("[0-9]*.compact")), default=-1)
    entries = [f"{first}.compact"] * (first >= 0) + [str(n) for n in range(first + 1, last + 1)]
    lines = [line for entry in entries for line in (log / entry).read_text().splitlines()[1:]]
    files = [unquote(urlparse(json.loads(line)["path"]).path) for line in lines]
    return read_files(files, columns)


def read_delta(folder: Path, columns: list[str]) -> Rows:
    """Only scan() applies deletion vectors."""
    import deltalake
    import pyarrow

    table = pyarrow.table(deltalake.DeltaTable(folder).scan())
    return zip(*(table[column].to_pylist() for column in columns), strict=True)


READERS = {"listing": read_listing, "spark": read_spark_log, "delta": read_delta}


def main() -> None:
    for task in map(json.loads, sys.argv[1:]):
        folder = Path(task["folder"])
        if task["remote"]:
            fetch(task["remote"], folder)
        with open(task["file"], "w") as out:
            for row in READERS[task["reader"]](folder, task["columns"].split(",")):
                print(*(v.decode() if isinstance(v, bytes) else v for v in row), sep="\t", file=out)
    # delta-rs may abort while the interpreter shuts down.
    os._exit(0)


main()
