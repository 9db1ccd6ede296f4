"""Prints the type that from_avro gives each schema in a file that has one a line."""

import sys
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql.avro.functions import from_avro

values = SparkSession.builder.getOrCreate().sql("SELECT X'' AS value")
for schema in Path(sys.argv[1]).read_text().splitlines():
    print(values.select(from_avro("value", schema)).schema[0].dataType.simpleString())
