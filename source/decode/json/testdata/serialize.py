"""Prints in hex what Confluent's serializer writes by two versions, given a registry's URL."""

import json
import sys
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

FIRST: dict[str, Any] = {
    "id": {"type": "integer"},
    "at": {"type": "string", "format": "date-time"},
    "price": {"type": "number"},
    "to": {"$ref": "address.json"},
    "tags": {
        "type": "object",
        "additionalProperties": {"type": "array", "items": {"type": ["null", "string"]}},
    },
}
SECOND = FIRST | {"tier": {"oneOf": [{"type": "null"}, {"enum": ["basic", "gold"]}]}}


def schema(title: str, properties: dict[str, Any], references: list[SchemaReference]) -> Schema:
    return Schema(
        json.dumps({"title": title, "type": "object", "properties": properties}), "JSON", references
    )


def main() -> None:
    client = SchemaRegistryClient({"url": sys.argv[1]})
    client.register_schema("address", schema("Address", {"city": {"type": "string"}}, []))
    uses = [SchemaReference("address.json", "address", 1)]
    serializers = [
        JSONSerializer(schema("Order", properties, uses), client) for properties in (FIRST, SECOND)
    ]
    for n in range(20):
        order = {
            "id": 1234567890123456789 + n,
            "at": f"2031-05-06T07:08:{n:02}.123456+02:00",
            "price": n + 0.5,
            "to": {"city": "Köln 😀"},
            "tags": {"k": ["p", None, "q"], "l": []},
        } | ({"tier": "gold"} if n % 2 else {})
        print(serializers[n % 2](order, SerializationContext("t", MessageField.VALUE)).hex())


if __name__ == "__main__":
    main()
