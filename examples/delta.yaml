# Appends what the topic holds to a Delta table, which it creates if need be.
# Add a column to the schema, and the next batch adds it to the table.
#
#   weir demo examples/delta.yaml
#   weir run examples/delta.yaml --param BROKERS=HOST:PORT
name: orders-to-delta
sources:
  - brokers: ${BROKERS}
    subscribe: orders
    maxOffsetsPerTrigger: 1000000
    format: json
    schema: order_id BIGINT, ts TIMESTAMP, region STRING, amount DECIMAL(12,2)
sinks:
  - delta:
      path: ${OUT:-out}/orders-delta
      partitionBy: [region]
      onSchemaChange: addColumns
trigger: availableNow
checkpoint: ${OUT:-out}/checkpoints/orders-to-delta
