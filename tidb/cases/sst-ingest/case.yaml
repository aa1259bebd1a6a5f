version: 1
id: sst-ingest
title: An index build ingests files faster than compaction absorbs them
status: active
owner: sigtag
review:
  reviewer: model
  notes: >-
    Debt stays under the limits at which writes are held back, so the class has to come from the ingest itself.
case_tier: P2
cost_tier: medium
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: sst_ingest, seed: 7}
ground_truth:
  root_cause: An index build ingests SST files on every store faster than compaction absorbs them.
  why_not: The clients' writes have not grown, and the disks sync promptly.

must_collect: [tikv_ingested_bytes, tikv_apply_latency, logs]
expected_signal_tags:
  must_include: [tikv_sst_ingest_running, tikv_ingest_slows_writes, activity_ddl_event]
  must_not_include: [tikv_disk_sync_slow, tikv_unified_read_high]
expected_fault_class:
  primary: write_ingest_bottleneck
  acceptable_secondary: [sql_plan_or_query_workload, transaction_contention]
  matched_tags: [tikv_ingest_slows_writes, tikv_sst_ingest_running, activity_ddl_event]
  within: 8m
expected_skill_reads: [diagnoses/write-ingest-bottleneck.md]

negative_assertions:
  - {id: control_plane_or_storage_io_stall_as_primary, class: control_plane_or_storage_io_stall}
rubric:
  critical:
    - {id: identify_the_class, class: write_ingest_bottleneck}
  major:
    - tie_the_onset_to_the_ddl_job
    - recommend_throttling_the_index_build
