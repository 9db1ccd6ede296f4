# Reads what the topic holds into Parquet, one folder for each region, and ends.
# A second run reads only what is new.
#
#   weir demo examples/parquet.yaml
#   weir run examples/parquet.yaml --param BROKERS=HOST:PORT
name: orders-to-parquet
sources:
  - brokers: ${BROKERS}
    subscribe: orders
    maxOffsetsPerTrigger: 1000000
    format: json
    schema: >
      order_id BIGINT, ts TIMESTAMP, customer_id INT, region STRING,
      product STRING, quantity INT, amount DECIMAL(12,2)
    metadata: [partition, offset]
sinks:
  - parquet:
      path: ${OUT:-out}/orders
      partitionBy: [region]
      compression: zstd
trigger: availableNow
checkpoint: ${OUT:-out}/checkpoints/orders-to-parquet
