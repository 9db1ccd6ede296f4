# Two queries on one read of the topic: each region's revenue by the minute, kept
# current in a table, and the five best-selling products on the console.
#
#   weir demo examples/revenue.yaml
name: revenue
connections:
  shop:
    url: sqlite:${OUT:-.}/shop.db
sources:
  - brokers: ${BROKERS}
    subscribe: orders
    format: json
    schema: ts TIMESTAMP, region STRING, product STRING, quantity INT, amount DECIMAL(12,2)
transforms:
  - watermark: {column: ts, delay: 10m}
sinks:
  - sql: {connection: shop, table: revenue, mode: upsert, key: [minute, region]}
    transforms:
      - query: |
          SELECT window.start AS minute, region, count(*) AS orders, sum(amount) AS revenue
          FROM input
          GROUP BY window(ts, '1 minute'), region
  - console:
    outputMode: complete
    transforms:
      - query: |
          SELECT product, sum(quantity) AS sold
          FROM input
          GROUP BY product
          ORDER BY sold DESC
          LIMIT 5
trigger: availableNow
checkpoint: ${OUT:-out}/checkpoints/revenue
