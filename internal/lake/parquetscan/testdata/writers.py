"""Write Parquet files with pyarrow and DuckDB, or compare files with Weir's copies of them."""

import datetime
import decimal
import pathlib
import random
import sys
from collections.abc import Callable
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 1500
rng = random.Random(1)


def column(kind: pa.DataType, make: Callable[[], Any]) -> pa.Array:
    return pa.array([None if rng.random() < 0.2 else make() for _ in range(ROWS)], kind)


def number(precision: int, scale: int) -> pa.Array:
    limit = 10**precision - 1
    return column(
        pa.decimal128(precision, scale),
        lambda: decimal.Decimal(f"{rng.randint(-limit, limit)}E-{scale}"),
    )


def text() -> str:
    return "é" * rng.randrange(4) + str(rng.randrange(300))


def some(make: Callable[[], Any]) -> list[Any]:
    return [None if rng.random() < 0.2 else make() for _ in range(rng.randrange(4))]


def integers(bits: int, sign: str) -> Callable[[], int]:
    return lambda: rng.getrandbits(bits) - (0 if sign else 1 << bits - 1)


def sample() -> pa.Table:
    columns = {
        f"{sign}int{bits}": column(pa.type_for_alias(f"{sign}int{bits}"), integers(bits, sign))
        for sign in ("", "u")
        for bits in (8, 16, 32, 64)
    }
    point = pa.struct([("x", pa.int32()), ("tags", pa.list_(pa.string()))])
    columns |= {
        "flag": column(pa.bool_(), lambda: rng.random() < 0.5),
        "single": column(pa.float32(), rng.random),
        "double": column(pa.float64(), rng.random),
        "text": column(pa.string(), text),
        "bytes": column(pa.binary(), lambda: rng.randbytes(rng.randrange(5))),
        "fixed": column(pa.binary(3), lambda: rng.randbytes(3)),
        "d5": number(5, 2),
        "d18": number(18, 4),
        "d38": number(38, 10),
        "day": column(pa.date32(), lambda: datetime.date.fromordinal(rng.randint(1, 3_000_000))),
        "millis": column(pa.timestamp("ms", "UTC"), lambda: rng.randint(-(10**12), 10**12)),
        "micros": column(pa.timestamp("us"), lambda: rng.randint(-(10**15), 10**15)),
        "nanos": column(pa.timestamp("ns", "UTC"), lambda: rng.randint(-(10**15), 10**15) * 1000),
        "lists": column(pa.list_(pa.list_(pa.int64())), lambda: some(lambda: some(lambda: 7))),
        "points": column(
            pa.map_(pa.string(), point),
            lambda: [(str(i), p) for i, p in enumerate(some(lambda: {"x": 1, "tags": some(text)}))],
        ),
    }
    return pa.table(columns)


def write(folder: str) -> None:
    table = sample()
    variants: dict[str, dict[str, Any]] = {
        codec: {"compression": codec} for codec in ("none", "snappy", "gzip", "brotli", "lz4")
    }
    variants |= {
        "v2": {"data_page_version": "2.0", "compression": "zstd", "write_page_checksum": True},
        "plain": {"use_dictionary": False, "store_decimal_as_integer": True},
        "fallback": {"dictionary_pagesize_limit": 200},
        "spark": {"use_deprecated_int96_timestamps": True, "use_compliant_nested_type": False},
        "encoded": {
            "use_dictionary": False,
            "data_page_version": "2.0",
            "column_encoding": {
                "flag": "RLE",
                **dict.fromkeys(("int32", "int64", "micros"), "DELTA_BINARY_PACKED"),
                **dict.fromkeys(("single", "double", "uint32", "d18"), "BYTE_STREAM_SPLIT"),
                **dict.fromkeys(("text", "fixed", "d38"), "DELTA_BYTE_ARRAY"),
                "bytes": "DELTA_LENGTH_BYTE_ARRAY",
            },
        },
    }
    for name, options in variants.items():
        small = {"row_group_size": 700, "data_page_size": 300, "write_batch_size": 50}
        pq.write_table(table, f"{folder}/pyarrow-{name}.parquet", **small, **options)
    duckdb.register("source", table)
    for version in ("v1", "v2"):
        path = f"{folder}/duckdb-{version}.parquet"
        duckdb.sql(f"COPY source TO '{path}' (PARQUET_VERSION {version})")


def compare(*pairs: str) -> None:
    """Print the columns in which a copy differs from the file as pyarrow reads it."""
    for original, copy in zip(pairs[::2], pairs[1::2], strict=True):
        got = pq.read_table(copy)
        # DuckDB packs the deltas of 32-bit integers into 33 bits, which pyarrow refuses.
        readable = original.replace("duckdb-v2", "duckdb-v1")
        want = pq.read_table(readable, coerce_int96_timestamp_unit="us")
        for name in want.column_names:
            kind = got[name].type
            if want[name].type in (pa.timestamp("us"), pa.timestamp("ns")):
                kind = pa.timestamp("us")  # an INT96 has no zone for pyarrow
            ours, theirs = got[name].cast(kind), want[name].cast(kind)
            if not ours.equals(theirs) and repr(ours.to_pylist()) != repr(theirs.to_pylist()):
                print(pathlib.Path(original).name, name)


globals()[sys.argv[1]](*sys.argv[2:])
