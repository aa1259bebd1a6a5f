# Vector on a TiUP host, to sigtag over HTTP. sigtag takes the node from each event's `host` and `file`.
sources:
  logs:
    type: file
    include: [/tidb-deploy/*/log/*.log]
    exclude: [/tidb-deploy/*/log/*slow_query*.log]
    # This tells a line that is sent again from one that was written again.
    offset_key: offset
  slow_log:
    type: file
    include: [/tidb-deploy/*/log/tidb_slow_query.log]
    # A slow-log entry must arrive whole.
    multiline:
      start_pattern: "^# Time: "
      condition_pattern: "^# Time: "
      mode: halt_before
      timeout_ms: 1000
  metrics:
    type: prometheus_scrape
    endpoints: ["http://10.0.0.1:20180/metrics"]
    scrape_interval_secs: 15
    instance_tag: instance

transforms:
  named_logs:
    type: remap
    inputs: [logs, slow_log]
    # The host as the metrics' `instance` label spells it.
    source: .host = "10.0.0.1"
  named_metrics:
    type: remap
    inputs: [metrics]
    source: .tags.job = "tikv"

sinks:
  sigtag:
    type: http
    inputs: [named_logs, named_metrics]
    uri: http://127.0.0.1:7411/api/v1/ingest?cluster=prod-1
    compression: gzip
    encoding:
      codec: json
    framing:
      method: newline_delimited
    acknowledgements:
      enabled: true
