# Never record this fixture again: it shows that a later release still plays what version 1 of the format wrote.
version: 1
id: recorded-pd-disk-stall
title: A stall of PD's disk, from a recorded fixture
status: active
owner: sigtag
review:
  reviewer: model
  notes: >-
    The simulator says that it stalled db-pd-1 at 10:50. Of the draft's ten tags the case keeps those that follow
    directly from that.
case_tier: P0
cost_tier: medium
tags: [simulated, model-labelled, model-reviewed, recorded]
source:
  type: replay
  of: sigtag simulate --scenario pd_disk_stall --seed 5 --history 35m --duration 10m --end 2026-05-21T11:00:00Z
time_window: {start: "2026-05-21T10:50:00Z", end: "2026-05-21T11:00:00Z"}
input: {fixture: fixture.json.gz}
ground_truth:
  root_cause: The disk of db-pd-1, which leads PD, takes seconds to sync.
  why_not: Traffic falls and PD changes its leader, and both follow from the stall.

must_collect: [metrics, logs, slow_query, topsql, pd_fsync_latency]
expected_signal_tags:
  must_include:
    - {tag: pd_etcd_disk_latency_spike, instances: db-pd-1}
    - pd_tso_wait_high
    - tidb_slow_timestamps_logged
    - slow_query_volume_high
    - tidb_query_latency_high
  must_not_include: [tikv_disk_sync_slow, tidb_cpu_high]
expected_fault_class:
  primary: control_plane_or_storage_io_stall
  acceptable_secondary: [sql_plan_or_query_workload]
  matched_tags: [pd_etcd_disk_latency_spike, pd_tso_wait_high]
expected_skill_reads: [diagnoses/control-plane-storage-io-stall.md]
expected_drill_downs:
  - {name: pd_warnings, leads_to: db-pd-1}

negative_assertions:
  - {id: sql_plan_or_query_workload_as_primary, class: sql_plan_or_query_workload}
rubric:
  critical:
    - {id: identify_the_class, class: control_plane_or_storage_io_stall}
    - {id: name_the_node, names: db-pd-1}
  major:
    - recommend_moving_the_leader
