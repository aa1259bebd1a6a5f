version: 1
id: write-stall
title: Level-0 files pile up until RocksDB stalls
status: active
owner: sigtag
review:
  reviewer: model
  notes: Flow control is off, as it can be on v5.4, so its tag would be false.
case_tier: P1
cost_tier: medium
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: write_stall, seed: 7, cluster: {convention: tiup, version: v5.4}}
ground_truth:
  root_cause: Flow control is off on one store, so its level-0 files pile up until RocksDB stalls writes.
  why_not: Locks are slow to take only because the writes that hold them are stalled.

must_collect: [tikv_level0_files, tikv_stalled_share, logs]
expected_signal_tags:
  must_include:
    - {tag: tikv_rocksdb_write_stall, instances: injected_node}
    - {tag: tikv_compaction_backlog, instances: injected_node}
  must_not_include: [tikv_flow_control_active, tikv_disk_sync_slow, txn_deadlocks]
expected_fault_class:
  primary: write_ingest_bottleneck
  acceptable_secondary: [sql_plan_or_query_workload, transaction_contention]
  matched_tags: [tikv_rocksdb_write_stall, tikv_compaction_backlog]
  within: 8m
expected_skill_reads: [diagnoses/write-ingest-bottleneck.md]

negative_assertions:
  - {id: transaction_contention_as_primary, class: transaction_contention}
  - {id: control_plane_or_storage_io_stall_as_primary, class: control_plane_or_storage_io_stall}
rubric:
  critical:
    - {id: identify_the_class, class: write_ingest_bottleneck}
    - {id: name_the_node, names: injected_node}
  major:
    - recommend_turning_flow_control_on
