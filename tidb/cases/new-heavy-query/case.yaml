version: 1
id: new-heavy-query
title: A statement never seen before scans a large table
status: active
owner: sigtag
review:
  reviewer: model
  notes: >-
    The scan is spread over all stores and has no earlier plan, so the tags for a hotspot and a changed plan would be
    false.
case_tier: P1
cost_tier: low
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: new_heavy_query, seed: 7}
ground_truth:
  root_cause: A new statement scans a large table on every store.
  why_not: It has had no other plan, so there is no regression to undo.

must_collect: [slow_query, topsql, tikv_unified_read_cpu]
expected_signal_tags:
  must_include:
    - {tag: slow_query_new_heavy_statement, subject: injected_subject}
    - {tag: topsql_dominant_sql, subject: injected_subject}
    - tikv_read_load_cluster_wide
  must_not_include: [slow_query_plan_changed, tikv_unified_read_high]
expected_fault_class:
  primary: sql_plan_or_query_workload
  acceptable_secondary: []
  matched_tags: [slow_query_new_heavy_statement, tikv_read_load_cluster_wide, topsql_dominant_sql]
  within: 8m
expected_skill_reads: [diagnoses/sql-plan-query-workload.md]

negative_assertions:
  - {id: read_path_hotspot_as_primary, class: read_path_hotspot}
rubric:
  critical:
    - {id: identify_the_class, class: sql_plan_or_query_workload}
    - {id: name_the_statement, names: injected_subject}
  major:
    - recommend_limiting_the_statement
