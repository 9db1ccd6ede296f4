# Shows new records as they arrive, for five seconds. It keeps nothing.
#
#   weir demo examples/console.yaml
name: orders-to-console
sources:
  - brokers: ${BROKERS}
    subscribe: ${TOPIC:-orders}
    format: string
sinks:
  - console: {numRows: 5}
trigger: 1s
stopWhen:
  after: ${FOR:-5s}
