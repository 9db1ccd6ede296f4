# Reads records of Confluent's Avro serializer into Parquet. The columns are those
# of the latest version of the subject payments-value; a field that a later
# version adds becomes a new column.
#
#   weir run examples/avro.yaml --param BROKERS=HOST:PORT --param REGISTRY=http://HOST:8081
name: payments-to-parquet
sources:
  - brokers: ${BROKERS}
    subscribe: payments
    format: avro
    keyFormat: avro
    schemaRegistry:
      url: ${REGISTRY:-http://localhost:8081}
      username: ${REGISTRY_KEY:-}
      password: ${REGISTRY_SECRET:-}
    metadata: [offset, schemaId]
sinks:
  - parquet:
      path: ${OUT:-out}/payments
      onSchemaChange: addColumns
trigger: availableNow
checkpoint: ${OUT:-out}/checkpoints/payments-to-parquet
