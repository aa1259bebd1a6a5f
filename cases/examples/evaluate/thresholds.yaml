# The limits of TiDB's official alert rules, for comparison. Most of those rules hold for a minute, which is two
# steps in a row. Ranges are two minutes, so that they work on 60-second scrapes: the rule on leaders that fall by 10
# in 30 seconds is scaled to match. Any of these tags is an alarm, whatever history says of it.
signals:
  tikv_cpu:
    expr: sum by (instance) (rate(process_cpu_seconds_total{job=~".*tikv"}[2m])) / max by (instance) (tikv_server_cpu_cores_quota)
  tidb_cpu:
    expr: sum by (instance) (rate(process_cpu_seconds_total{job=~".*tidb"}[2m])) / max by (instance) (tidb_server_maxprocs)
  pd_cpu:
    expr: sum by (instance) (rate(process_cpu_seconds_total{job=~".*pd"}[2m])) / max by (instance) (pd_service_maxprocs)
  raftstore_cpu:
    expr: sum by (instance) (rate(tikv_thread_cpu_seconds_total{name=~"(raftstore|rs)_.*"}[2m]))
  coprocessor_wait:
    expr: histogram_quantile(0.9999, sum by (instance, le) (rate(tikv_coprocessor_request_wait_seconds_bucket{type="all"}[2m])))
  leader_drop:
    expr: 0 - max by (instance) (delta(tikv_raftstore_region_count{type="leader"}[2m]))
  async_request:
    expr: histogram_quantile(0.99, sum by (instance, le) (rate(tikv_storage_engine_async_request_duration_seconds_bucket{type="write"}[2m])))
  append_log:
    expr: histogram_quantile(0.99, sum by (instance, le) (rate(tikv_raftstore_append_log_duration_seconds_bucket[2m])))
  apply_log:
    expr: histogram_quantile(0.99, sum by (instance, le) (rate(tikv_raftstore_apply_log_duration_seconds_bucket[2m])))
  scheduler_command:
    expr: histogram_quantile(0.99, sum by (instance, le) (rate(tikv_scheduler_command_duration_seconds_bucket[2m])))
  latch_wait:
    expr: histogram_quantile(0.99, sum by (instance, le) (rate(tikv_scheduler_latch_wait_duration_seconds_bucket[2m])))
  channel_full:
    expr: max by (instance) (rate(tikv_channel_full_total[2m]))
  level0_files:
    expr: max by (instance) (tikv_scheduler_l0_avg)
  write_stall:
    expr: max by (instance) (tikv_engine_write_stall)
  region_errors:
    expr: sum by (instance) (increase(tidb_tikvclient_region_err_total[10m]))
  query_duration:
    expr: histogram_quantile(0.99, sum by (instance, le) (rate(tidb_server_handle_query_duration_seconds_bucket{sql_type!="internal"}[2m])))
  analyze_failed:
    expr: max by (instance) (increase(tidb_statistics_auto_analyze_total{type="failed"}[10m]))
  tidb_heap:
    expr: max by (instance) (go_memstats_heap_inuse_bytes{job=~".*tidb"})
  tidb_memory:
    expr: max by (instance) (process_resident_memory_bytes{job=~".*tidb"}) / max by (instance) (tidb_server_memory_quota_bytes)
  tikv_memory:
    expr: max by (instance) (process_resident_memory_bytes{job=~".*tikv"}) / max by (instance) (tikv_server_memory_quota_bytes)
  pd_memory:
    expr: max by (instance) (process_resident_memory_bytes{job=~".*pd"}) / max by (instance) (pd_service_memory_quota_bytes)
  tikv_memory_growth:
    expr: max by (instance) (delta(process_resident_memory_bytes{job=~".*tikv"}[5m]))
  restart:
    expr: max by (instance) (changes(process_start_time_seconds[5m]))
  down:
    expr: 1 - min by (instance) (up)
  panic:
    expr: max by (instance) (increase(tidb_server_panic_total[10m]))
  critical_error:
    expr: max by (instance) (increase(tikv_critical_error_total[10m]))
  tso_round_trip:
    expr: histogram_quantile(0.99, sum by (instance, le) (rate(pd_client_request_handle_requests_duration_seconds_bucket{type="tso"}[2m])))
  etcd_fsync:
    expr: histogram_quantile(0.99, sum by (instance, le) (rate(etcd_disk_wal_fsync_duration_seconds_bucket[2m])))
  etcd_round_trip:
    expr: histogram_quantile(0.99, sum by (instance, le) (rate(etcd_network_peer_round_trip_time_seconds_bucket[2m])))
  unhealthy_stores:
    expr: max by (instance) (pd_cluster_status{type=~"store_(down|disconnected|unhealth|slow|low_space)_count"})
  cluster_space:
    expr: max by (instance) (pd_cluster_status{type="storage_size"}) / max by (instance) (pd_cluster_status{type="storage_capacity"})
  down_peers:
    expr: max by (instance) (pd_regions_status{type="down-peer-region-count"})
  pending_peers:
    expr: max by (instance) (pd_regions_status{type=~"(pending|miss)-peer-region-count"})
  unreachable:
    expr: sum by (instance) (rate(tikv_server_report_failure_msg_total{type="unreachable"}[2m]))
  store_space:
    expr: 1 - max by (instance) (tikv_store_size_bytes{type="available"}) / max by (instance) (tikv_store_size_bytes{type="capacity"})
  disk_read:
    expr: max by (instance) (rate(node_disk_read_time_seconds_total[2m]) / rate(node_disk_reads_completed_total[2m]))
  disk_write:
    expr: max by (instance) (rate(node_disk_write_time_seconds_total[2m]) / rate(node_disk_writes_completed_total[2m]))
  host_cpu:
    expr: 1 - avg by (instance) (rate(node_cpu_seconds_total{mode="idle"}[2m]))
  checkpoint_lag:
    expr: max by (instance) (ticdc_owner_checkpoint_ts_lag)
  resolved_lag:
    expr: max by (instance) (ticdc_owner_resolved_ts_lag)
  changefeed_status:
    expr: max by (instance) ((ticdc_owner_status == bool 1) + (ticdc_owner_status == bool 2) + (ticdc_owner_status == bool 6))
  changefeed_owner:
    by: cluster
    expr: abs(sum(rate(ticdc_owner_ownership_counter[2m])) - 1.25)
  sink_errors:
    expr: max by (instance) (increase(ticdc_sink_execution_error[2m]) or increase(ticdc_processor_exit_with_error_count[2m]))
  tiflash_wait_index:
    expr: histogram_quantile(0.99, sum by (instance, le) (rate(tiflash_raft_wait_index_duration_seconds_bucket[2m])))
  tiflash_read_index:
    expr: histogram_quantile(0.99, sum by (instance, le) (rate(tiflash_raft_read_index_duration_seconds_bucket[2m])))

tags:
  tikv_cpu: {symptom: error, when: [{signal: tikv_cpu, above: 0.8, hold: 2}]}
  tidb_cpu: {symptom: error, when: [{signal: tidb_cpu, above: 0.8, hold: 2}]}
  pd_cpu: {symptom: error, when: [{signal: pd_cpu, above: 0.8, hold: 2}]}
  raftstore_cpu: {symptom: error, when: [{signal: raftstore_cpu, above: 1.6, hold: 2}]}
  coprocessor_wait: {symptom: error, when: [{signal: coprocessor_wait, above: 10, hold: 2}]}
  leader_drop: {symptom: error, when: [{signal: leader_drop, above: 40, hold: 2}]}
  async_request: {symptom: error, when: [{signal: async_request, above: 1, hold: 2}]}
  append_log: {symptom: error, when: [{signal: append_log, above: 1, hold: 2}]}
  apply_log: {symptom: error, when: [{signal: apply_log, above: 1, hold: 2}]}
  scheduler_command: {symptom: error, when: [{signal: scheduler_command, above: 1, hold: 2}]}
  latch_wait: {symptom: error, when: [{signal: latch_wait, above: 1, hold: 2}]}
  channel_full: {symptom: error, when: [{signal: channel_full, above: 0, hold: 2}]}
  level0_files: {symptom: error, when: [{signal: level0_files, above: 80, hold: 2}]}
  write_stall: {symptom: error, when: [{signal: write_stall, above: 0, hold: 2}]}
  region_errors: {symptom: error, when: [{signal: region_errors, above: 6000, hold: 2}]}
  query_duration: {symptom: error, when: [{signal: query_duration, above: 1, hold: 2}]}
  analyze_failed: {symptom: error, when: [{signal: analyze_failed, above: 0, hold: 2}]}
  tidb_heap: {symptom: error, when: [{signal: tidb_heap, above: 1e10, hold: 2}]}
  tidb_memory: {symptom: error, when: [{signal: tidb_memory, above: 0.8, hold: 2}]}
  tikv_memory: {symptom: error, when: [{signal: tikv_memory, above: 0.8, hold: 2}]}
  pd_memory: {symptom: error, when: [{signal: pd_memory, above: 0.8, hold: 2}]}
  tikv_memory_growth: {symptom: error, when: [{signal: tikv_memory_growth, above: 5368709120, hold: 2}]}
  restart: {symptom: error, when: [{signal: restart, above: 0, hold: 2}]}
  down: {symptom: error, when: [{signal: down, above: 0, hold: 2}]}
  panic: {symptom: error, when: [{signal: panic, above: 0, hold: 2}]}
  critical_error: {symptom: error, when: [{signal: critical_error, above: 0, hold: 2}]}
  tso_round_trip: {symptom: error, when: [{signal: tso_round_trip, above: 0.1, hold: 2}]}
  etcd_fsync: {symptom: error, when: [{signal: etcd_fsync, above: 1, hold: 2}]}
  etcd_round_trip: {symptom: error, when: [{signal: etcd_round_trip, above: 1, hold: 2}]}
  unhealthy_stores: {symptom: error, when: [{signal: unhealthy_stores, above: 0, hold: 2}]}
  cluster_space: {symptom: error, when: [{signal: cluster_space, above: 0.8, hold: 2}]}
  down_peers: {symptom: error, when: [{signal: down_peers, above: 0, hold: 2}]}
  pending_peers: {symptom: error, when: [{signal: pending_peers, above: 100, hold: 2}]}
  unreachable: {symptom: error, when: [{signal: unreachable, above: 10, hold: 2}]}
  store_space: {symptom: error, when: [{signal: store_space, above: 0.8, hold: 2}]}
  disk_read: {symptom: error, when: [{signal: disk_read, above: 0.032, hold: 2}]}
  disk_write: {symptom: error, when: [{signal: disk_write, above: 0.016, hold: 2}]}
  host_cpu: {symptom: error, when: [{signal: host_cpu, above: 0.8, hold: 2}]}
  checkpoint_lag: {symptom: error, when: [{signal: checkpoint_lag, above: 600, hold: 2}]}
  resolved_lag: {symptom: error, when: [{signal: resolved_lag, above: 300, hold: 2}]}
  changefeed_status: {symptom: error, when: [{signal: changefeed_status, above: 0, hold: 2}]}
  changefeed_owner: {symptom: error, when: [{signal: changefeed_owner, above: 0.75, hold: 2}]}
  sink_errors: {symptom: error, when: [{signal: sink_errors, above: 0, hold: 2}]}
  tiflash_wait_index: {symptom: error, when: [{signal: tiflash_wait_index, above: 2, hold: 2}]}
  tiflash_read_index: {symptom: error, when: [{signal: tiflash_read_index, above: 3, hold: 2}]}
