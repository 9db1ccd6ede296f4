"""Prints, as JSON, the row count and the sum of row hashes of a folder of Parquet files."""

import json
import sys

import duckdb


def main() -> None:
    duckdb.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    rows = duckdb.read_parquet(f"{sys.argv[1]}/**/*.parquet")
    # Nested values are hashed as text, in which null and empty differ.
    values = ", ".join(
        f'"{name}"::VARCHAR' if kind.id in ("list", "map", "struct") else f'"{name}"'
        for name, kind in zip(rows.columns, rows.types, strict=True)
    )
    [(count, total)] = rows.aggregate(f"count(*), sum(hash({values}))").fetchall()
    print(json.dumps({"rows": count, "hash": str(total)}))


if __name__ == "__main__":
    main()
