"""Serializes three versions of a message in turn, with Confluent's ProtobufSerializer.

The argument is the registry's URL. The output is JSON: the records in hex, and
the descriptors, in base64, of the files that a registry has built in.
"""

import base64
import importlib
import json
import pkgutil
import sys
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

# These have no type stubs.
descriptor_pb2: Any = importlib.import_module("google.protobuf.descriptor_pb2")
descriptor_pool: Any = importlib.import_module("google.protobuf.descriptor_pool")
json_format: Any = importlib.import_module("google.protobuf.json_format")
message_factory: Any = importlib.import_module("google.protobuf.message_factory")

SCALARS = ("string", "int32", "int64", "uint64", "bool")


def built_in() -> list[Any]:
    types = pkgutil.iter_modules(importlib.import_module("google.type").__path__)
    names = [f"google.type.{m.name}" for m in types if m.name.endswith("_pb2")]
    names += [f"google.protobuf.{n}_pb2" for n in ("timestamp", "duration", "struct", "wrappers")]
    names += [
        f"confluent_kafka.schema_registry.confluent.type.{n}_pb2" for n in ("decimal", "variant")
    ]
    return [importlib.import_module(name).DESCRIPTOR for name in names]


def message(name: str, fields: list[str], **more: Any) -> dict[str, Any]:
    """Declares fields given as "[repeated] TYPE NAME NUMBER"."""
    declared = []
    for text in fields:
        *label, kind, field_name, number = text.split()
        field = {"name": field_name, "number": number}
        field["label"] = "LABEL_REPEATED" if label else "LABEL_OPTIONAL"
        field |= {"type": f"TYPE_{kind.upper()}"} if kind in SCALARS else {"type_name": kind}
        declared.append(field)
    return {"name": name, "field": declared, **more}


def order_class(fields: list[str], others: list[dict[str, Any]]) -> Any:
    """Makes shop.Order, which comes after the other messages in its file."""
    pool = descriptor_pool.DescriptorPool()
    imports = [
        "google/protobuf/timestamp.proto",
        "google/protobuf/struct.proto",
        "google/type/money.proto",
    ]
    for name in imports:
        pool.AddSerializedFile(descriptor_pool.Default().FindFileByName(name).serialized_pb)
    entry = message("TagsEntry", ["string key 1", "int64 value 2"], options={"map_entry": True})
    order = message("Order", fields, nested_type=[entry])
    files: list[dict[str, Any]] = [
        {"name": "stop.proto", "message_type": [message("Stop", ["string name 1"])]},
        {
            "name": "leg.proto",
            "dependency": ["stop.proto"],
            "message_type": [message("Leg", [".shop.Stop to 1"])],
        },
        {
            "name": "order.proto",
            "dependency": [*imports, "leg.proto", "stop.proto"],
            "message_type": [*others, order],
        },
    ]
    for file in files:
        file |= {"package": "shop", "syntax": "proto3"}
        pool.Add(json_format.ParseDict(file, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Order"))


def main() -> None:
    known = {d.name: base64.b64encode(d.serialized_pb).decode() for d in built_in()}
    common = [
        ".google.protobuf.Timestamp at 2",
        "repeated .shop.Order.TagsEntry tags 3",
        "repeated .shop.Leg legs 4",
    ]
    second = ["int64 id 1", *common, ".google.type.Money total 5", "uint64 big 6"]
    third = [
        *second,
        ".google.protobuf.Struct extra 7",
        ".shop.Order parent 8",
        ".shop.Note note 9",
    ]
    classes = [
        order_class(["int32 id 1", *common], []),
        order_class(second, []),
        order_class(third, [message("Note", ["bool urgent 1"])]),
    ]
    values: list[dict[str, Any]] = [
        {"id": -1, "at": "2031-05-06T07:08:09.123456+02:00", "tags": {"a": 1, "é": 0}},
        {
            "id": 1234567890123456789,
            "total": {"currency_code": "EUR", "units": 3},
            "big": 2**64 - 1,
        },
        {
            "legs": [{"to": {"name": "x"}}, {}],
            "extra": {"k": [1.5, None]},
            "parent": {"id": 7},
            "note": {},
        },
        {},
        {},
        {},
    ]
    client = SchemaRegistryClient({"url": sys.argv[1]})
    serializers = [ProtobufSerializer(c, client) for c in classes]
    context = SerializationContext("t", MessageField.VALUE)
    records = []
    for i, value in enumerate(values):
        record = serializers[i % 3](json_format.ParseDict(value, classes[i % 3]()), context)
        assert record is not None
        records.append(record.hex())
    print(json.dumps({"records": records, "builtIn": known}))


if __name__ == "__main__":
    main()
