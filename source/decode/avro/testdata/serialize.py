"""Prints in hex the records that Confluent's serializer makes, versions interleaved.

The one argument is the registry's URL.
"""

import datetime
import decimal
import json
import sys
import uuid
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

ADDRESS = {"type": "record", "name": "shop.Address", "fields": [{"name": "city", "type": "string"}]}
MONEY = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}
WORDS = {"type": "array", "items": ["null", "string"]}
SHARED: list[dict[str, Any]] = [
    {"name": "key", "type": {"type": "string", "logicalType": "uuid"}},
    {"name": "amount", "type": MONEY},
    {"name": "at", "type": {"type": "long", "logicalType": "timestamp-micros"}},
    {"name": "day", "type": {"type": "int", "logicalType": "date"}},
    {"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}},
    {"name": "to", "type": "shop.Address"},
    {"name": "tags", "type": {"type": "map", "values": WORDS}},
    {"name": "either", "type": ["boolean", "double"]},
]
VERSIONS: list[list[dict[str, Any]]] = [
    [{"name": "id", "type": "int"}, {"name": "remark", "type": "string"}, *SHARED],
    [
        {"name": "id", "type": "long"},
        *SHARED,
        {"name": "note", "type": "string", "aliases": ["remark"]},
        {"name": "tier", "type": ["string", "null"], "default": "basic"},
    ],
]


def order(n: int) -> dict[str, Any]:
    row = {
        "id": n,
        "key": uuid.UUID(int=n),
        "amount": decimal.Decimal(f"-{n}.05"),
        "at": datetime.datetime.fromisoformat(f"2031-05-06T07:08:{n:02}.123456+02:00"),
        "day": datetime.date(9999, 12, 31),
        "state": "PAID",
        "to": {"city": "Köln"},
        "tags": {"k": ["p", None, "q"], "l": []},
        "either": 1.5 if n % 2 else True,
    }
    return row | ({"note": f"n{n}", "tier": None} if n % 2 else {"remark": f"n{n}"})


def main() -> None:
    client = SchemaRegistryClient({"url": sys.argv[1]})
    client.register_schema("address", Schema(json.dumps(ADDRESS), "AVRO"))
    uses = [SchemaReference("shop.Address", "address", 1)]
    texts = [json.dumps({"type": "record", "name": "Order", "fields": f}) for f in VERSIONS]
    serializers = [AvroSerializer(client, Schema(text, "AVRO", uses)) for text in texts]
    for n in range(2, 22):
        print(serializers[n % 2](order(n), SerializationContext("t", MessageField.VALUE)).hex())


if __name__ == "__main__":
    main()
