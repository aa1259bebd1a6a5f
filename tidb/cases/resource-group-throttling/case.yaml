version: 1
id: resource-group-throttling
title: A heavy statement uses up its resource group's quota
status: active
owner: sigtag
review:
  reviewer: model
  notes: The statement takes a fifth of the read pools, so no saturation tag may open.
case_tier: P1
cost_tier: low
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: resource_throttling, seed: 7}
ground_truth:
  root_cause: One heavy statement uses up the resource group's quota, and all others queue for tokens.
  why_not: No node is saturated, so more hardware would change nothing.

must_collect: [tidb_quota_wait, slow_query]
expected_signal_tags:
  must_include: [tidb_resource_group_throttled, tidb_query_latency_high]
  must_not_include: [tikv_cpu_high, tidb_cpu_high, tikv_unified_read_high]
expected_fault_class:
  primary: sql_plan_or_query_workload
  acceptable_secondary: []
  matched_tags: [tidb_resource_group_throttled]
  within: 8m
expected_skill_reads: [diagnoses/sql-plan-query-workload.md]

negative_assertions:
  - {id: tidb_runtime_or_compute_as_primary, class: tidb_runtime_or_compute}
  - {id: read_path_hotspot_as_primary, class: read_path_hotspot}
rubric:
  critical:
    - {id: identify_the_class, class: sql_plan_or_query_workload}
    - {id: cite_the_wait_for_tokens, cites: metrics/tidb_quota_wait}
  major:
    - recommend_separating_the_statement
