# Loads each run's new orders into a staging table, which a pre-action empties
# first, and then logs the run. SQLite is built in, so this needs no server:
#
#   weir demo examples/sqlite.yaml --records 50000
name: orders-to-sqlite
connections:
  shop:
    url: sqlite:${OUT:-.}/shop.db
sources:
  - brokers: ${BROKERS}
    subscribe: orders
    maxOffsetsPerTrigger: 20000
    format: json
    schema: order_id BIGINT, ts TIMESTAMP, region STRING, product STRING, quantity INT
preActions:
  - connection: shop
    when: once
    sql: CREATE TABLE IF NOT EXISTS loads (job TEXT, last_batch INTEGER, orders INTEGER)
  - connection: shop
    when: run
    sql: DELETE FROM staging
sinks:
  - sql: {connection: shop, table: staging}
postActions:
  - connection: shop
    when: run
    sql: INSERT INTO loads SELECT :job, :batchId, count(*) FROM staging
trigger: availableNow
checkpoint: ${OUT:-out}/checkpoints/orders-to-sqlite
