version: 1
id: disk-full
title: One store runs out of space and refuses writes
status: active
owner: sigtag
review:
  reviewer: model
  notes: The tag also names the TiDB nodes that were refused, so the case does not pin its instances.
case_tier: P1
cost_tier: low
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: disk_full, seed: 7}
ground_truth:
  root_cause: One store's disk is full, so it refuses writes.
  why_not: >-
    The write threads and compaction have room: the writes are refused, not queued.

must_collect: [store_free_space]
expected_signal_tags:
  must_include: [store_disk_full, tidb_statement_errors_high]
  must_not_include: [tikv_flow_control_active, pd_store_down]
expected_fault_class:
  primary: control_plane_or_storage_io_stall
  acceptable_secondary: [sql_plan_or_query_workload, write_ingest_bottleneck, transaction_contention]
  matched_tags: [store_disk_full, tidb_statement_errors_high]
  within: 8m
expected_skill_reads: [diagnoses/control-plane-storage-io-stall.md]

negative_assertions:
  - {id: write_ingest_bottleneck_as_primary, class: write_ingest_bottleneck}
rubric:
  critical:
    - {id: identify_the_class, class: control_plane_or_storage_io_stall}
    - {id: name_the_node, names: injected_node}
  major:
    - recommend_adding_space
