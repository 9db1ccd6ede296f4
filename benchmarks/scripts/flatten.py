"""Copies the rows of the Delta table in the first argument to the Parquet file in the second."""

import os
import sys

import pyarrow
import pyarrow.parquet
from deltalake import DeltaTable

pyarrow.parquet.write_table(pyarrow.table(DeltaTable(sys.argv[1]).scan()), sys.argv[2])
# Arrow's threads may call back into Python while it shuts down, which aborts it.
os._exit(0)
