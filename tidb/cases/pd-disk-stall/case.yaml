version: 1
id: pd-disk-stall
title: The PD leader's disk stalls, and timestamps wait
status: active
owner: sigtag
review:
  reviewer: model
  notes: Only the PD leader's disk is changed, so a slow disk on a store would be false.
case_tier: P0
cost_tier: medium
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: pd_disk_stall, seed: 7}
ground_truth:
  root_cause: The PD leader's disk takes up to seconds to sync.
  why_not: >-
    Statements are slow although TiDB and TiKV are idle: they wait for timestamps.

must_collect: [pd_fsync_latency, tidb_tso_wait, logs]
expected_signal_tags:
  must_include:
    - {tag: pd_etcd_disk_latency_spike, instances: injected_node}
    - pd_tso_wait_high
    - tidb_query_latency_high
  must_not_include: [tikv_disk_sync_slow, tidb_cpu_high]
expected_fault_class:
  primary: control_plane_or_storage_io_stall
  acceptable_secondary: [sql_plan_or_query_workload, transaction_contention]
  matched_tags: [pd_etcd_disk_latency_spike, pd_tso_wait_high, tidb_query_latency_high]
  within: 8m
expected_skill_reads: [diagnoses/control-plane-storage-io-stall.md]

negative_assertions:
  - {id: tidb_runtime_or_compute_as_primary, class: tidb_runtime_or_compute}
  - {id: sql_plan_or_query_workload_as_primary, class: sql_plan_or_query_workload}
rubric:
  critical:
    - {id: identify_the_class, class: control_plane_or_storage_io_stall}
    - {id: name_the_node, names: injected_node}
  major:
    - recommend_moving_the_leader
