patterns:
  start:
    contains: [Welcome to TiDB, Welcome to TiKV, Welcome to Placement Driver, Welcome to TiFlash]
    event: start
  stop:
    contains: [stopping server..., Got signal to exit]
    event: stop
  slow_fdatasync: {contains: [slow fdatasync], component: pd, value: took}

signals:
  tikv_cpu:
    what: CPU use
    component: tikv
    family: cpu
    unit: ratio
    expr: >-
      sum by (instance) (rate(process_cpu_seconds_total{job=~".*tikv"}[2m]))
      / max by (instance) (tikv_server_cpu_cores_quota)
  tikv_unified_read_cpu:
    what: CPU use of the unified read pool
    component: tikv
    family: thread
    unit: ratio
    expr: >-
      sum by (instance) (rate(tikv_thread_cpu_seconds_total{name=~"unified_read_po.*"}[2m]))
      / max by (instance) (tikv_server_cpu_cores_quota)
  tikv_grpc_read_p99:
    what: p99 latency of gRPC reads
    component: tikv
    family: grpc
    unit: seconds
    expr: >-
      histogram_quantile(0.99, sum by (instance, le)
      (rate(tikv_grpc_msg_duration_seconds_bucket{type=~"coprocessor|kv_get|kv_batch_get|kv_scan"}[2m])))
  pd_logged_fsync:
    what: etcd's slowest logged fdatasync
    component: pd
    family: disk
    unit: seconds
    records: {from: logs, named: [slow_fdatasync], take: max}

tags:
  tikv_cpu_hot_node:
    symptom: saturation
    opens_incident: true
    when: [{signal: tikv_cpu, compare: peers, floor: 0.4, ratio: 1.6, hold: 2}]
    variants: {yesterday: tikv_cpu_hot_node_regression_vs_yesterday}
  tikv_unified_read_high:
    symptom: saturation
    when: [{signal: tikv_unified_read_cpu, compare: peers, floor: 0.25, ratio: 1.8, hold: 2}]
  tikv_grpc_latency_skew:
    symptom: skew
    when: [{signal: tikv_grpc_read_p99, compare: peers, floor: 0.01, ratio: 2, hold: 2}]
  pd_etcd_disk_latency_spike:
    symptom: stall
    direction: spike
    opens_incident: true
    when: [{signal: pd_logged_fsync, above: 1, hold: 1}]
  metrics_missing: {symptom: missing, fact: metrics_silent, opens_incident: true}
  tool_trouble: {symptom: missing, fact: tool_trouble, opens_incident: true}

classes:
  read_path_hotspot:
    about: One TiKV's read path does far more work than its peers'.
    skill: diagnoses/read-path-hotspot.md
    requires:
      - {name: tikv_cpu_hot_node, same_node: true}
      - {name: tikv_unified_read_high, same_node: true, key: true}
      - {name: tikv_grpc_latency_skew, same_node: true}
  control_plane_or_storage_io_stall:
    about: PD, etcd or a disk holds the cluster up.
    skill: diagnoses/control-plane-storage-io-stall.md
    requires:
      - {name: disk_io_stall_signal, any: [pd_etcd_disk_latency_spike]}
  evidence_unreliable_or_missing:
    about: The data needed to choose a class is missing or cannot be trusted.
    skill: diagnoses/evidence-unreliable.md
    about_evidence: true
    requires:
      - {name: tool_failed_or_empty, any: [tool_trouble]}
      - {name: missing_required_source, any: [metrics_missing]}

drill_downs:
  statements_on_hot_tikv: {when: [tikv_cpu_hot_node, tikv_unified_read_high], statements: true}
