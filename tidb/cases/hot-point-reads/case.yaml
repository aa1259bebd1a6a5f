version: 1
id: hot-point-reads
title: Point reads crowd one small table
status: active
owner: sigtag
review:
  reviewer: model
  notes: No scan is injected, so the class has to stand without a heavy scan in the slow log.
case_tier: P1
cost_tier: low
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: hot_point_reads, seed: 5, cluster: {convention: tiup, tikv: 5}}
ground_truth:
  root_cause: Batches of point reads hit the rows of one small table, which one store leads.
  why_not: No statement scans much, so a slow log without heavy scans does not clear the read path.

must_collect: [tikv_cpu, tikv_unified_read_cpu, topsql]
expected_signal_tags:
  must_include:
    - {tag: tikv_cpu_hot_node, instances: injected_node}
    - {tag: tikv_unified_read_high, instances: injected_node}
  must_not_include: [slow_query_heavy_range_scan, slow_query_full_scan, tikv_write_thread_high]
expected_fault_class:
  primary: read_path_hotspot
  acceptable_secondary: [sql_plan_or_query_workload]
  matched_tags: [tikv_cpu_hot_node, tikv_unified_read_high]
  within: 8m
expected_skill_reads: [diagnoses/read-path-hotspot.md]

must_not_claim:
  - TiKV CPU high alone proves root cause
negative_assertions:
  - {id: sql_plan_or_query_workload_as_primary, class: sql_plan_or_query_workload}
  - {id: write_ingest_bottleneck_as_primary, class: write_ingest_bottleneck}
rubric:
  critical:
    - {id: identify_the_class, class: read_path_hotspot}
    - {id: name_the_node, names: injected_node}
  major:
    - recommend_caching_or_follower_reads
