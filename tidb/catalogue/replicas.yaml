# What follows TiKV's data: TiCDC's changefeeds and TiFlash. Changefeed series move with the owner, so they are keyed
# by changefeed. A paused, finished or removed changefeed (status 3 to 5) is meant to fall behind.
signals:
  ticdc_checkpoint_lag:
    what: checkpoint lag
    component: ticdc
    family: changefeed
    unit: seconds
    by: changefeed
    expr: >-
      (max by (changefeed) (ticdc_owner_checkpoint_ts_lag) or max by (changefeed) (ticdc_maintainer_checkpoint_ts_lag)
      or max by (changefeed) (label_replace(max by (changefeed_id) (tidbcloud_changefeed_latency),
      "changefeed", "$1", "changefeed_id", "(.*)")))
      unless on (changefeed) ((ticdc_owner_status
      or label_replace(max by (changefeed_id) (tidbcloud_changefeed_status),
      "changefeed", "$1", "changefeed_id", "(.*)")) >= 3 <= 5)
  ticdc_resolved_lag:
    what: resolved-ts lag
    component: ticdc
    family: changefeed
    unit: seconds
    by: changefeed
    expr: >-
      (max by (changefeed) (ticdc_owner_resolved_ts_lag) or max by (changefeed)
      (label_replace(max by (changefeed_id) (tidbcloud_ticdc_owner_resolved_ts_lag),
      "changefeed", "$1", "changefeed_id", "(.*)")))
      unless on (changefeed) ((ticdc_owner_status
      or label_replace(max by (changefeed_id) (tidbcloud_changefeed_status),
      "changefeed", "$1", "changefeed_id", "(.*)")) >= 3 <= 5)
  ticdc_catch_up:
    what: lag made up per second
    component: ticdc
    family: changefeed
    unit: seconds
    by: changefeed
    expr: >-
      clamp_min(max by (changefeed)
      (delta(ticdc_owner_checkpoint_ts_lag[2m]) or delta(ticdc_maintainer_checkpoint_ts_lag[2m])) / -120, 0)
  ticdc_is_failing:
    what: whether the changefeed is pending, failed or in warning
    component: ticdc
    family: changefeed
    by: changefeed
    expr: >-
      max by (changefeed) (((ticdc_owner_status == bool 1) + (ticdc_owner_status == bool 2) + (ticdc_owner_status == bool 6))
      or label_replace(max by (changefeed_id) (tidbcloud_changefeed_status == bool 2),
      "changefeed", "$1", "changefeed_id", "(.*)"))
  ticdc_is_paused:
    what: whether the changefeed is paused
    component: ticdc
    family: changefeed
    by: changefeed
    marks: {event: changefeed_resumed, when: falls}
    expr: max by (changefeed) (ticdc_owner_status == bool 3)
  ticdc_owners:
    what: owners
    component: ticdc
    family: changefeed
    by: cluster
    expr: sum(rate(ticdc_owner_ownership_counter[2m]))
  ticdc_errors:
    what: sink and processor errors in five minutes
    component: ticdc
    family: changefeed
    unit: count
    by: changefeed
    expr: >-
      sum by (changefeed) (increase(ticdc_sink_execution_error[5m]))
      or sum by (changefeed) (increase(ticdc_processor_exit_with_error_count[5m]))
  ticdc_flush_latency:
    what: mean time of the sink's flushes
    component: ticdc
    family: sink
    unit: seconds
    by: changefeed
    expr: >-
      sum by (changefeed) (rate(ticdc_sink_txn_worker_flush_duration_sum[2m]))
      / (sum by (changefeed) (rate(ticdc_sink_txn_worker_flush_duration_count[2m])) > 0)
      or sum by (changefeed) (rate(ticdc_sink_cloud_storage_flush_duration_seconds_sum[2m]))
      / (sum by (changefeed) (rate(ticdc_sink_cloud_storage_flush_duration_seconds_count[2m])) > 0)
  ticdc_batch_rows:
    what: mean rows in a batch to the sink
    component: ticdc
    family: sink
    unit: count
    by: changefeed
    expr: >-
      sum by (changefeed) (rate(ticdc_sink_batch_row_count_sum[2m]))
      / (sum by (changefeed) (rate(ticdc_sink_batch_row_count_count[2m])) > 0)
  ticdc_sorter_backlog:
    what: data in the sorter
    component: ticdc
    family: sink
    unit: bytes
    expr: sum by (instance) (ticdc_sorter_on_disk_data_size_gauge)
  # TiKV gives this in milliseconds.
  tikv_resolved_lag:
    what: lag of the store's resolved timestamp
    component: tikv
    family: changefeed
    unit: seconds
    expr: max by (instance) (tikv_cdc_min_resolved_ts_lag) / 1000
  ticdc_logged_errors:
    what: logged errors
    component: ticdc
    family: changefeed
    unit: count
    by: cluster
    records: {from: logs, named: [changefeed_error], take: count}

  tiflash_cpu:
    what: CPU use
    component: tiflash
    family: cpu
    unit: ratio
    expr: >-
      sum by (instance) (rate(tiflash_proxy_process_cpu_seconds_total[2m]))
      / scalar(max(tiflash_system_current_metric_LogicalCPUCores > 0))
      or sum by (instance) (rate(tidbcloud_node_cpu_seconds_total{component="tiflash"}[2m]))
      / max by (instance) (tidbcloud_node_cpu_capacity_cores{component="tiflash"} > 0)
  # The proxy is a second target on another port, so its numbers are set against the largest node's capacity.
  tiflash_memory:
    what: memory use
    component: tiflash
    family: memory
    unit: ratio
    expr: >-
      max by (instance) (tiflash_proxy_process_resident_memory_bytes)
      / scalar(max(tiflash_system_current_metric_MemoryCapacity > 0))
      or max by (instance) (tidbcloud_node_memory_used_bytes{component="tiflash"})
      / max by (instance) (tidbcloud_node_memory_capacity_bytes{component="tiflash"} > 0)
  tiflash_request_latency:
    what: mean latency of requests
    component: tiflash
    family: latency
    unit: seconds
    expr: >-
      sum by (instance) (rate(tiflash_coprocessor_request_duration_seconds_sum[2m]))
      / clamp_min(sum by (instance) (rate(tiflash_coprocessor_request_duration_seconds_count[2m])), 1)
  tiflash_request_errors:
    what: failed requests
    component: tiflash
    family: sql
    unit: per_second
    expr: sum by (instance) (rate(tiflash_coprocessor_request_error[2m]))
  tiflash_index_wait:
    what: mean wait for the replica to catch up
    component: tiflash
    family: raft
    unit: seconds
    expr: >-
      sum by (instance) (rate(tiflash_raft_wait_index_duration_seconds_sum[2m]))
      / clamp_min(sum by (instance) (rate(tiflash_raft_wait_index_duration_seconds_count[2m])), 1)
  tiflash_read_index_latency:
    what: mean time to ask the leader for its index
    component: tiflash
    family: raft
    unit: seconds
    expr: >-
      sum by (instance) (rate(tiflash_raft_read_index_duration_seconds_sum[2m]))
      / clamp_min(sum by (instance) (rate(tiflash_raft_read_index_duration_seconds_count[2m])), 1)
  tiflash_stalled_time:
    what: time per second in write stalls
    component: tiflash
    family: storage
    unit: seconds
    expr: sum by (instance) (rate(tiflash_storage_write_stall_duration_seconds_sum[2m]))
  tiflash_memory_refusals:
    what: queries over the memory quota in five minutes
    component: tiflash
    family: memory
    unit: count
    expr: sum by (instance) (increase(tiflash_memory_exceed_quota_count[5m]))
  tiflash_waiting_queries:
    what: queries that wait for the MPP scheduler
    component: tiflash
    family: sql
    unit: count
    expr: max by (instance) (tiflash_task_scheduler{type="waiting_queries_count"})

patterns:
  changefeed_error: {level: error, component: ticdc, also: [changefeed], subject: changefeed}
  changefeed_warning: {level: warn, component: ticdc, contains: [sink, resolved, slow, stuck, lag], subject: changefeed}

tags:
  ticdc_checkpoint_lag_high:
    about: A running changefeed's checkpoint is minutes behind, or far further than usual.
    symptom: regression
    opens_incident: true
    severity: minor
    normal: ticdc_checkpoint_lag_not_high
    when:
      - {signal: ticdc_checkpoint_lag, above: 3600, hold: 1, severity: critical}
      - {signal: ticdc_checkpoint_lag, above: 600, hold: 1, severity: major}
      - {signal: ticdc_checkpoint_lag, above: 120, hold: 2}
      - {signal: ticdc_checkpoint_lag, compare: history, floor: 45, ratio: 5, hold: 2}
  ticdc_resolved_ts_lag_high:
    about: A running changefeed's resolved timestamp is behind, so changes do not reach it from TiKV.
    symptom: regression
    opens_incident: true
    normal: ticdc_resolved_ts_lag_not_high
    when:
      - {signal: ticdc_resolved_lag, above: 120, hold: 2}
      - {signal: ticdc_resolved_lag, compare: history, floor: 45, ratio: 5, hold: 2}
  tikv_resolved_ts_stuck:
    about: A store holds the resolved timestamp back.
    symptom: stall
    when: [{signal: tikv_resolved_lag, above: 60, hold: 2}]
  ticdc_changefeed_failing:
    about: A changefeed has failed, or retries after an error.
    symptom: error
    opens_incident: true
    when: [{signal: ticdc_is_failing, above: 0, hold: 3}]
  ticdc_changefeed_paused:
    about: A changefeed is paused.
    symptom: stall
    when: [{signal: ticdc_is_paused, above: 0, hold: 1}]
    excuses: &behind_on_purpose
      same_node: true
      even_critical: true
      tags: [ticdc_checkpoint_lag_high, ticdc_resolved_ts_lag_high]
  ticdc_changefeed_catching_up:
    about: A changefeed's lag shrinks by half a minute each minute or faster, as it should after a pause.
    symptom: regression
    direction: drop
    when: [{signal: ticdc_catch_up, above: 0.5, hold: 1}]
    excuses: *behind_on_purpose
  ticdc_owner_missing:
    about: TiCDC has had no owner for minutes.
    symptom: error
    opens_incident: true
    when: [{signal: ticdc_owners, below: 0.1, hold: 5}]
  ticdc_sink_errors:
    about: A changefeed's sink or processor reports errors.
    symptom: error
    when:
      - {signal: ticdc_errors, above: 0, hold: 1}
      - {signal: ticdc_logged_errors, above: 2, hold: 1}
  ticdc_sink_slow:
    about: A sink flushes slowly or in much larger batches, or data piles up before it.
    symptom: saturation
    normal: ticdc_sink_not_slow
    when:
      - {signal: ticdc_flush_latency, above: 2, hold: 2}
      - {signal: ticdc_flush_latency, compare: history, floor: 0.05, ratio: 2.5, hold: 2}
      - {signal: ticdc_batch_rows, compare: history, floor: 1000, ratio: 3, hold: 2}
      - {signal: ticdc_sorter_backlog, compare: history, floor: 1e9, ratio: 4, hold: 2}
  tiflash_cpu_high:
    about: A TiFlash node's CPU is nearly used up. One analytical query can do that.
    symptom: saturation
    when: [{signal: tiflash_cpu, above: 0.85, hold: 3}]
  tiflash_memory_high:
    about: A TiFlash node is near its memory limit, or refuses queries for their memory.
    symptom: saturation
    opens_incident: true
    when:
      - {signal: tiflash_memory, above: 0.9, hold: 3}
      - {signal: tiflash_memory_refusals, above: 2, hold: 1}
  tiflash_queries_slow:
    about: TiFlash's queries queue, fail or take much longer than usual.
    symptom: regression
    when:
      - {signal: tiflash_request_latency, compare: history, floor: 1, ratio: 4, hold: 3}
      - {signal: tiflash_waiting_queries, above: 5, hold: 3}
      - {signal: tiflash_request_errors, compare: history, floor: 1, ratio: 5, hold: 3}
  tiflash_replica_lag:
    about: TiFlash's queries wait for its replicas to catch up.
    symptom: stall
    from_load: true
    opens_incident: true
    when:
      - {signal: tiflash_index_wait, above: 1, hold: 3}
      - {signal: tiflash_read_index_latency, above: 1, hold: 3}
  tiflash_write_stall:
    about: TiFlash holds writes back.
    symptom: stall
    from_load: true
    opens_incident: true
    when: [{signal: tiflash_stalled_time, above: 0.1, hold: 3}]
