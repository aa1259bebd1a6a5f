# The OpenTelemetry Collector (contrib) on one TiDB node, to sigtag by OTLP/HTTP.
receivers:
  prometheus:
    config:
      scrape_configs:
        - job_name: tidb
          scrape_interval: 15s
          static_configs:
            - targets: ["10.0.0.1:10080"]
  filelog:
    include: [/tidb-deploy/tidb-4000/log/tidb.log, /tidb-deploy/tidb-4000/log/tidb_stderr.log]
    resource: &node
      service.name: tidb
      service.instance.id: "10.0.0.1:10080"
  filelog/slow:
    include: [/tidb-deploy/tidb-4000/log/tidb_slow_query.log]
    resource: *node
    # A slow-log entry must arrive whole.
    multiline:
      line_start_pattern: "^# Time: "

processors:
  batch:

exporters:
  # Before v0.144 this exporter is called `otlphttp`.
  otlp_http:
    endpoint: http://127.0.0.1:7411
    compression: gzip
    headers:
      x-sigtag-cluster: prod-1

service:
  pipelines:
    metrics:
      receivers: [prometheus]
      processors: [batch]
      exporters: [otlp_http]
    logs:
      receivers: [filelog, filelog/slow]
      processors: [batch]
      exporters: [otlp_http]
