version: 1
id: analyze
title: ANALYZE samples a large table
status: active
owner: sigtag
review:
  reviewer: model
  notes: >-
    The scenario adds only analysis work. Its share passes the tag's limit on all three stores, and latency does not
    move.
case_tier: P1
cost_tier: medium
tags: [simulated, model-labelled, model-reviewed, look-alike]
input: {scenario: analyze, seed: 7}
ground_truth:
  root_cause: ANALYZE samples a large table. Nothing is wrong.
  why_not: It scans like a heavy query, but the coprocessor counts it as analysis.

must_collect: [tikv_cpu, logs]
expected_signal_tags:
  must_include: [tikv_analyze_running]
  must_not_include: [slow_query_plan_changed, tidb_query_latency_high]
expected_fault_class:
  primary: none

negative_assertions:
  - {id: sql_plan_or_query_workload_as_primary, class: sql_plan_or_query_workload}
  - {id: read_path_hotspot_as_primary, class: read_path_hotspot}
rubric:
  critical:
    - {id: find_no_fault, class: none}
