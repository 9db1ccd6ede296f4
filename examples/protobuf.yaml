# Reads plain Protobuf messages into Parquet. A record that is no Reading becomes
# a row of nulls with its bytes in _corrupt_record. For a .proto file, use
# schemaFile; for Confluent's serializer, replace schema by schemaRegistry.
#
#   weir run examples/protobuf.yaml --param BROKERS=HOST:PORT
name: readings-to-parquet
sources:
  - brokers: ${BROKERS}
    subscribe: readings
    format: protobuf
    messageType: plant.Reading
    schema: |
      syntax = "proto3";
      package plant;
      import "google/protobuf/timestamp.proto";

      message Place { string hall = 1; }
      message Reading {
        int64 sensor = 1;
        optional double celsius = 2;
        google.protobuf.Timestamp at = 3;
        Place place = 4;
      }
    onBadRecord: permissive
sinks:
  - parquet:
      path: ${OUT:-out}/readings
trigger: availableNow
checkpoint: ${OUT:-out}/checkpoints/readings-to-parquet
