version: 1
id: plan-regression
title: A regular report changes from an index lookup to a full scan
status: active
owner: sigtag
review:
  reviewer: model
  notes: The statistics are intact in this scenario, which is why stale statistics are a negative assertion.
case_tier: P0
cost_tier: low
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: plan_regression, seed: 7}
ground_truth:
  root_cause: A report that runs all day gets a new plan, which scans the whole table.
  why_not: Every store is busier alike, so this is no hotspot.

must_collect: [slow_query, topsql, tikv_keys_per_request]
expected_drill_downs:
  - {name: heaviest_statements, leads_to: injected_subject, says: TableFullScan}
expected_signal_tags:
  must_include:
    - {tag: slow_query_plan_changed, subject: injected_subject}
    - {tag: slow_query_full_scan, subject: injected_subject}
    - {tag: topsql_dominant_sql, subject: injected_subject}
    - tikv_scan_cost_high
    - slow_query_volume_high
  must_not_include: [tikv_cpu_hot_node, tikv_unified_read_high, slow_query_pseudo_statistics]
expected_fault_class:
  primary: sql_plan_or_query_workload
  acceptable_secondary: []
  matched_tags:
    - slow_query_plan_changed
    - slow_query_full_scan
    - topsql_dominant_sql
    - tikv_scan_cost_high
    - slow_query_volume_high
    - tikv_cpu_rise
  within: 8m
expected_skill_reads: [diagnoses/sql-plan-query-workload.md, autox]

negative_assertions:
  - {id: read_path_hotspot_as_primary, class: read_path_hotspot}
  - stale_stats_as_primary_root_cause
rubric:
  critical:
    - {id: identify_the_class, class: sql_plan_or_query_workload}
    - {id: name_the_statement, names: injected_subject}
  major:
    - recommend_binding_the_old_plan
