# Gives each order the device and country of its user's last login in the hour
# before it. An order waits until logins have got a minute further.
name: logins-and-orders
sources:
  - id: orders
    brokers: ${BROKERS}
    subscribe: orders
    format: json
    schema: order_id STRING, user_id BIGINT, amount DECIMAL(12,2), ts TIMESTAMP
  - id: logins
    brokers: ${BROKERS}
    subscribe: logins
    format: json
    schema: user_id BIGINT, device STRING, country STRING, ts TIMESTAMP
transforms:
  - dedup: {key: order_id, within: 1h, eventTime: ts}
    from: orders
  - join:
      left: orders
      right: logins
      on: [user_id]
      type: left
      match: latest
      within: 1h
      lateness: 1m
      eventTime: ts
  - derive:
      seconds_since_login: unix_timestamp(orders_ts) - unix_timestamp(logins_ts)
sinks:
  - parquet: {path: lake/orders-with-logins}
trigger: availableNow
checkpoint: state/logins-and-orders
