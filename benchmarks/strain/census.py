"""Prints, as JSON, the rows, distinct ids and data files of a Parquet folder or a Delta table.

Usage: census.py parquet|delta|upserted PATH [S3_ENDPOINT KEY SECRET]
"""

import json
import os
import sys

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from deltalake import DeltaTable
from pyarrow import fs


def main() -> None:
    kind, path, *store = sys.argv[1:]
    if kind == "upserted":
        rows = pa.table(DeltaTable(path).scan())
        keys = pc.count_distinct(rows["event_id"].cast(pa.string())).as_py()
        versions = pc.sum(rows["version"]).as_py()
        print(json.dumps({"rows": len(rows), "ids": keys, "versions": versions}), flush=True)
        # Arrow's threads may call back into Python while it shuts down, which aborts it.
        os._exit(0)
    if kind == "delta":
        data = ds.dataset(DeltaTable(path).file_uris())
    elif store:
        endpoint, key, secret = store
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        s3 = fs.S3FileSystem(
            endpoint_override=endpoint, access_key=key, secret_key=secret, region="us-east-1"
        )
        data = ds.dataset(path, filesystem=s3)
    else:
        data = ds.dataset(path)
    # Every column is read, so that a damaged page is noticed.
    ids = pa.chunked_array([batch["event_id"] for batch in data.to_batches()], pa.string())
    distinct = pc.count_distinct(ids).as_py()
    print(json.dumps({"rows": len(ids), "ids": distinct, "files": len(data.files)}))


if __name__ == "__main__":
    main()
