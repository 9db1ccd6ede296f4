"""Runs statements in one Spark session, until its input ends.

Each line of input is a statement, as a JSON string. Each reply is a line with the
word "reply" and a JSON object: the rows, as read.py prints them, or an error.
"""

import json
import sys

from pyspark.sql import SparkSession


def main() -> None:
    spark = SparkSession.builder.getOrCreate()
    for line in sys.stdin:
        try:
            rows = spark.sql(json.loads(line)).collect()
            reply = {"rows": "".join("\t".join(map(str, row)) + "\n" for row in rows)}
        except Exception as error:
            reply = {"error": str(error)[:4000]}
        print("reply", json.dumps(reply), flush=True)


main()
