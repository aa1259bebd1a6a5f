version: 1
id: pseudo-statistics
title: A table loses its statistics and its report is planned blind
status: active
owner: sigtag
review:
  reviewer: model
  notes: Load is uneven enough for one store to look slow, so the case forbids only the hotspot's key tag.
case_tier: P2
cost_tier: low
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: pseudo_statistics, seed: 7}
ground_truth:
  root_cause: A table has lost its statistics, so the optimizer gives its report a full scan.
  why_not: Unlike a plain regression, the slow log marks the plan as made with pseudo statistics.

must_collect: [slow_query, tidb_pseudo_estimates]
expected_signal_tags:
  must_include:
    - {tag: slow_query_pseudo_statistics, subject: injected_subject}
    - tidb_pseudo_estimates_surge
    - {tag: slow_query_plan_changed, subject: injected_subject}
  must_not_include: [tikv_unified_read_high, tikv_analyze_running]
expected_fault_class:
  primary: sql_plan_or_query_workload
  acceptable_secondary: []
  matched_tags: [slow_query_pseudo_statistics, tidb_pseudo_estimates_surge]
  within: 8m
expected_skill_reads: [diagnoses/sql-plan-query-workload.md]

negative_assertions:
  - {id: read_path_hotspot_as_primary, class: read_path_hotspot}
rubric:
  critical:
    - {id: identify_the_class, class: sql_plan_or_query_workload}
    - {id: name_the_statement, names: injected_subject}
  major:
    - {id: recommend_analyze, names: analyze}
