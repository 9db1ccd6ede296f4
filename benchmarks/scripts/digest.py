"""Prints, as JSON, the row count and the sum of row hashes of a folder's table.

That is its Parquet files, or else the table rows in its SQLite file rows.db.
A second argument is a query of rows, whose result is then taken instead.
"""

import json
import os
import sqlite3
import sys

import duckdb
import pyarrow


def read(folder: str) -> duckdb.DuckDBPyRelation:
    database = f"{folder}/rows.db"
    if not os.path.exists(database):
        return duckdb.read_parquet(f"{folder}/**/*.parquet")
    cursor = sqlite3.connect(database).execute('SELECT * FROM "rows"')
    names = [column[0] for column in cursor.description]
    columns = [pyarrow.array(values) for values in zip(*cursor.fetchall(), strict=True)]
    return duckdb.from_arrow(pyarrow.table(columns, names=names))


def main() -> None:
    duckdb.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    rows = read(sys.argv[1])
    if len(sys.argv) > 2:
        result = rows.query("rows", sys.argv[2])
        if result is None:
            sys.exit("the second argument is not a query")
        rows = result
    # Nested values are hashed as text, in which null and empty differ.
    values = ", ".join(
        f'"{name}"::VARCHAR' if kind.id in ("list", "map", "struct") else f'"{name}"'
        for name, kind in zip(rows.columns, rows.types, strict=True)
    )
    [(count, total)] = rows.aggregate(f"count(*), sum(hash({values}))").fetchall()
    print(json.dumps({"rows": count, "hash": str(total)}))


if __name__ == "__main__":
    main()
