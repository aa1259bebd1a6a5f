# Prometheus to sigtag by remote write. Add `external_labels` and `remote_write` to the configuration that you have.
global:
  scrape_interval: 15s
  external_labels:
    # TiUP and the Operator already set a cluster label. With two Prometheus servers, give each its own replica.
    cluster: prod-1
    prometheus_replica: a

scrape_configs:
  - job_name: tikv
    file_sd_configs:
      - files: [targets.json]

remote_write:
  - url: http://127.0.0.1:7411/api/v1/write
    # sigtag reads no metadata. It drops the metrics that it does not need by itself, so no relabelling is needed.
    metadata_config:
      send: false
    queue_config:
      batch_send_deadline: 5s
      max_samples_per_send: 2000
