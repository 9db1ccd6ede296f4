"""Prints the row that from_json makes of each record, given a schema and the records."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as f


def main() -> None:
    schema, *records = sys.argv[1:]
    frame = SparkSession.builder.getOrCreate().createDataFrame(
        [(r,) for r in records], "record STRING"
    )
    for row in frame.select(
        f.to_json(f.from_json("record", schema + ", _corrupt_record STRING"))
    ).collect():
        print(row[0])


if __name__ == "__main__":
    main()
