# Keeps a SQLite table equal to a PostgreSQL table that Debezium captures.
# Only events without an embedded schema need the encodings.
name: customers
connections:
  copy: {url: "sqlite:copy.db"}
sources:
  - brokers: ${BROKERS}
    subscribe: shop.public.customers
    format: json
    envelope: debezium
    schema: id BIGINT, email STRING, balance DECIMAL(12,2), notes STRING, updated_at TIMESTAMP_NTZ
    encodings:
      balance: Decimal(2)
      updated_at: MicroTimestamp
sinks:
  - sql: {connection: copy, table: customers, mode: upsert, key: [id]}
trigger: availableNow
checkpoint: state/customers
