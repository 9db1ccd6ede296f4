# Streams from a cluster with API keys, such as Confluent Cloud, and keeps the
# latest state of each order in PostgreSQL. The schema sales must exist, and
# API_KEY, API_SECRET and DATABASE_PASSWORD come from the environment.
#
#   weir run examples/postgres.yaml --param BROKERS=HOST:PORT --param DATABASE=HOST/NAME
name: orders-to-postgres
notes: The table holds one row for each order.
connections:
  cloud:
    brokers: ${BROKERS}
    protocol: SASL_SSL
    mechanism: PLAIN
    username: ${API_KEY}
    password: ${API_SECRET}
  warehouse:
    url: postgres://etl:${DATABASE_PASSWORD}@${DATABASE}
sources:
  - connection: cloud
    subscribe: orders
    startingOffsets: earliest
    maxOffsetsPerTrigger: 200000
    connectionRetries: -1
    format: json
    schema: order_id BIGINT, ts TIMESTAMP, customer_id INT, amount DECIMAL(12,2)
sinks:
  - sql:
      connection: warehouse
      table: sales.orders
      mode: upsert
      key: [order_id]
      sequenceBy: ts
trigger: 10 seconds
checkpoint: ${OUT:-out}/checkpoints/orders-to-postgres
