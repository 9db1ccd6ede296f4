"""Run one of these functions on a table with delta-rs, and print what it returns."""

import os
import sys

import deltalake
import pyarrow
import pyarrow.dataset
import pyarrow.parquet


def dump(path: str, into: str) -> str:
    """Copy a table into one file, and count the rows that a filter on all their values finds."""
    table = deltalake.DeltaTable(path).to_pyarrow_dataset()
    rows = table.to_table().sort_by("id")
    pyarrow.parquet.write_table(rows, into)
    found = 0
    for i in range(len(rows)):
        match = pyarrow.dataset.scalar(True)
        for column in rows.schema:
            if not pyarrow.types.is_nested(column.type):
                field, value = pyarrow.dataset.field(column.name), rows[column.name][i]
                match &= field == value if value.is_valid else field.is_null()
        found += len(table.to_table(filter=match))
    return str(found)


def create(path: str) -> str:
    rows = pyarrow.table({"id": [0], "part": ["p:0 é"]})
    deltalake.write_deltalake(path, rows, partition_by=["part"])
    return ""


def count(path: str) -> str:
    ids = deltalake.DeltaTable(path).to_pyarrow_table()["id"].to_pylist()
    return f"{len(ids)} {len(set(ids))} {max(ids)}"


def total(path: str) -> str:
    """Count the rows and sum their ids, with the reader that knows table features."""
    ids = pyarrow.table(deltalake.DeltaTable(path).scan())["id"].to_pylist()
    return f"{len(ids)} {sum(ids)}"


def upserted(path: str) -> str:
    rows = pyarrow.table(deltalake.DeltaTable(path).scan()).select(["id", "n", "part"]).to_pylist()
    rows.sort(key=lambda row: row["id"])
    return " ".join(str(value) for row in rows for value in row.values())


def maintain(path: str) -> str:
    table = deltalake.DeltaTable(path)
    table.optimize.compact()
    table.vacuum(retention_hours=0, dry_run=False, enforce_retention_duration=False, full=True)
    table.create_checkpoint()
    table.cleanup_metadata()
    return ""


def compact(path: str) -> str:
    deltalake.DeltaTable(path).optimize.compact()
    return ""


print(globals()[sys.argv[1]](*sys.argv[2:]), end="", flush=True)
# Arrow's threads may call back into Python while it shuts down, which aborts it.
os._exit(0)
