# Browsers send an event again when its reply is lost, and crawlers send many
# that nobody wants. This job keeps each human event once.
name: clickstream
sources:
  - brokers: ${BROKERS}
    subscribe: clicks
    format: json
    schema: >
      event_id STRING, user_id BIGINT, kind STRING, url STRING, agent STRING, ts TIMESTAMP,
      items ARRAY<STRUCT<sku: STRING, price: DECIMAL(10,2), quantity: INT>>
    onBadRecord: deadLetter
transforms:
  - filter: NOT coalesce(agent, '') RLIKE '(?i)bot|crawler|spider'
  - dedup: {key: event_id, within: 1h, eventTime: ts}
  - derive:
      day: CAST(ts AS DATE)
      page: regexp_extract(url, '^https?://[^/]+([^?#]*)', 1)
  - drop: [agent]
sinks:
  - parquet: {path: lake/clicks, partitionBy: [day]}
    transforms:
      - drop: [items]
  - sql: {connection: shop, table: sold_items}
    transforms:
      - filter: kind = 'purchase'
      - explode: {column: items, as: item}
      - select: [event_id, user_id, ts, item.sku, item.price * item.quantity AS amount]
connections:
  shop: {url: "sqlite:shop.db"}
deadLetter:
  parquet: {path: lake/clicks-rejected}
trigger: availableNow
checkpoint: state/clickstream
