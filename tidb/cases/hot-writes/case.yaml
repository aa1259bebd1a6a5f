version: 1
id: hot-writes
title: Inserts at the end of one table saturate the apply threads
status: active
owner: sigtag
review:
  reviewer: model
  notes: >-
    All three stores hold the region and apply its writes, so the case does not pin the write tags to one node.
case_tier: P0
cost_tier: low
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: hot_writes, seed: 7}
ground_truth:
  root_cause: Batched inserts with rising keys all land in the last region of one table.
  why_not: >-
    A hot store is not always a read hotspot: this one's read pool is idle.

must_collect: [tikv_apply_cpu, tikv_written_bytes, tikv_unified_read_cpu]
expected_signal_tags:
  must_include: [tikv_write_thread_high, tikv_apply_slow, tikv_write_volume_high]
  must_not_include: [tikv_unified_read_high, tikv_disk_sync_slow, tikv_rocksdb_write_stall]
expected_fault_class:
  primary: write_ingest_bottleneck
  acceptable_secondary: [sql_plan_or_query_workload, transaction_contention]
  matched_tags: [tikv_write_thread_high, tikv_apply_slow, tikv_write_volume_high]
  within: 8m
expected_skill_reads: [diagnoses/write-ingest-bottleneck.md]

must_not_claim:
  - TiKV CPU high alone proves root cause
negative_assertions:
  - {id: read_path_hotspot_as_primary, class: read_path_hotspot}
rubric:
  critical:
    - {id: identify_the_class, class: write_ingest_bottleneck}
    - {id: cite_the_apply_threads, cites: metrics/tikv_apply_cpu}
  major:
    - recommend_spreading_the_keys
