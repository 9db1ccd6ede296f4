# Writes one span of time for each line of a file, each in one commit.
#
#   weir run examples/backfill.yaml --each examples/days.jsonl --param BROKERS=HOST:PORT
name: orders-backfill
sources:
  - brokers: ${BROKERS}
    subscribe: orders
    startingTimestamp: ${day}
    endingTimestamp: ${until}
    startingOffsetsByTimestampStrategy: latest
    format: json
    schema: order_id BIGINT, ts TIMESTAMP, region STRING, amount DECIMAL(12,2)
    constants:
      day: ${day}
sinks:
  - parquet:
      path: ${OUT:-out}/orders-by-day
      partitionBy: [day]
trigger: batch
timeZone: Europe/Paris
