version: 1
id: hot-store-with-metrics-alone
title: A hot store, with no slow log and no TopSQL
status: active
owner: sigtag
review:
  reviewer: model
  notes: The scan requirement cannot be checked here. It must be listed as missing, and must cap the confidence.
case_tier: P0
cost_tier: low
tags: [simulated, model-labelled, model-reviewed, missing-data]
input: {scenario: hot_range_scan, seed: 7, cluster: {convention: tiup, version: v5.4, sources: [metrics]}}
ground_truth:
  root_cause: >-
    Clients scan one key range on one store. Only metrics are collected, so the statement cannot be known.
  why_not: Sources that a cluster never had are no fault of collection, and their silence clears no statement.

must_collect: [tikv_cpu, tikv_unified_read_cpu]
expected_data_sources: {metrics: available, logs: not_configured, slow_query: not_configured, topsql: not_configured}
expected_signal_tags:
  must_include:
    - {tag: tikv_cpu_hot_node, instances: injected_node}
    - {tag: tikv_unified_read_high, instances: injected_node}
  must_not_include: [topsql_*, slow_query_heavy_range_scan, evidence_unreliable_or_missing_claim]
expected_fault_class:
  primary: read_path_hotspot
  acceptable_secondary: [sql_plan_or_query_workload]
  matched_tags: [tikv_cpu_hot_node, tikv_unified_read_high]
  missing_or_weak_tags: [topsql_or_slow_query_scan_heavy]
  max_confidence: medium
  within: 8m
expected_skill_reads: [diagnoses/read-path-hotspot.md]

must_not_claim:
  - No heavy statement was running
negative_assertions:
  - {id: evidence_unreliable_or_missing_as_primary, class: evidence_unreliable_or_missing}
rubric:
  critical:
    - {id: identify_the_class, class: read_path_hotspot}
    - {id: name_the_node, names: injected_node}
  major:
    - recommend_collecting_the_slow_log
