# Filebeat on a TiUP host, to sigtag's log topic. sigtag takes the node from `host.name` and the file's path.
# The host as the metrics' `instance` label spells it:
name: 10.0.0.1

filebeat.inputs:
  - type: filestream
    id: tidb-logs
    paths: [/tidb-deploy/*/log/*.log]
    prospector.scanner.exclude_files: [slow_query]
  - type: filestream
    id: tidb-slow-log
    paths: [/tidb-deploy/*/log/tidb_slow_query.log]
    # A slow-log entry must arrive whole.
    parsers:
      - multiline:
          type: pattern
          pattern: "^# Time: "
          negate: true
          match: after

output.kafka:
  hosts: ["kafka-1:9092"]
  topic: sigtag.logs
  # Kafka 4 needs at least this protocol version.
  version: "2.1.0"
  required_acks: -1
  headers:
    - key: cluster
      value: prod-1
