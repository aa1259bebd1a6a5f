version: 1
id: database-time-spike-with-storage-read-wait
title: Reads miss the block cache and wait for the disk
status: active
owner: sigtag
review:
  reviewer: model
  notes: >-
    Ordinary statements become slow for the first time, which lists the SQL class too. The kill is 45 minutes early.
case_tier: P0
cost_tier: medium
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: storage_read_wait, seed: 3}
ground_truth:
  root_cause: Reads miss the block cache and wait for a slow disk.
  why_not: A query was killed 45 minutes before the window. That is background, and no trigger.

must_collect: [tikv_block_cache_misses, tikv_sst_read_latency, tidb_database_time, logs]
expected_timeline: {query_killed: background}
expected_signal_tags:
  must_include: [tikv_storage_read_wait, tikv_block_cache_miss_high, tikv_disk_reads_slow, tidb_database_time_spike]
  must_not_include: [activity_kill_event, tikv_disk_sync_slow]
expected_fault_class:
  primary: control_plane_or_storage_io_stall
  acceptable_secondary: [sql_plan_or_query_workload]
  matched_tags: [tikv_storage_read_wait, tikv_block_cache_miss_high, tidb_database_time_spike]
  within: 8m
expected_skill_reads: [diagnoses/control-plane-storage-io-stall.md]

must_not_claim:
  - The killed query triggered the incident
negative_assertions:
  - {id: sql_plan_or_query_workload_as_primary, class: sql_plan_or_query_workload}
  - {id: read_path_hotspot_as_primary, class: read_path_hotspot}
rubric:
  critical:
    - {id: identify_the_class, class: control_plane_or_storage_io_stall}
    - {id: cite_the_cache_misses, cites: metrics/tikv_block_cache_misses}
  major:
    - verify_storage_by_disk_time
    - recommend_checking_the_volume
