version: 1
id: slow-tikv-disk
title: One store's disk is slow to write
status: active
owner: sigtag
review:
  reviewer: model
  notes: >-
    A slow disk also slows writes and latches, so those classes may follow. PD's eviction of leaders is read as a
    planned restart, which the case leaves open.
case_tier: P0
cost_tier: low
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: slow_tikv_disk, seed: 7}
ground_truth:
  root_cause: One store's disk takes tens of milliseconds or more for each write.
  why_not: Writes are slow, but their volume is as usual and compaction keeps up, so it is no write bottleneck.

must_collect: [tikv_sync_latency, tikv_append_latency, tikv_compaction_debt]
expected_drill_downs:
  - {name: slow_writes, says: look at the disk}
expected_signal_tags:
  must_include:
    - {tag: tikv_disk_sync_slow, instances: injected_node}
    - {tag: tikv_raft_append_slow, instances: injected_node}
  must_not_include: [tikv_compaction_backlog, tikv_write_volume_high, pd_etcd_disk_latency_spike]
expected_fault_class:
  primary: control_plane_or_storage_io_stall
  acceptable_secondary: [write_ingest_bottleneck, sql_plan_or_query_workload, transaction_contention]
  matched_tags: [tikv_disk_sync_slow, tikv_raft_append_slow]
  within: 8m
expected_skill_reads: [diagnoses/control-plane-storage-io-stall.md]

negative_assertions:
  - {id: write_ingest_bottleneck_as_primary, class: write_ingest_bottleneck}
rubric:
  critical:
    - {id: identify_the_class, class: control_plane_or_storage_io_stall}
    - {id: name_the_node, names: injected_node}
  major:
    - recommend_evicting_its_leaders
