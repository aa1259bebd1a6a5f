version: 1
id: hot-store-outside-the-batch-hour
title: A store becomes hot at noon, hours after the nightly batch
status: active
owner: sigtag
review:
  reviewer: model
  notes: >-
    History holds one night's batch and yesterday's calm noon, so only the time of day tells this from the batch.
case_tier: P1
cost_tier: low
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: hot_range_scan, seed: 3, history: 27h, cluster: {nightly_batch: 2}}
ground_truth:
  root_cause: Clients scan one key range at noon, on a cluster whose nightly batch makes a store just as hot.
  why_not: The batch is usual at two at night, and excuses nothing at another hour.

must_collect: [tikv_cpu, tikv_unified_read_cpu]
expected_signal_tags:
  must_include:
    - {tag: tikv_cpu_hot_node, instances: injected_node, change: higher_than_baseline}
    - tikv_cpu_hot_node_regression_vs_yesterday
    - tikv_unified_read_high_regression_vs_yesterday
  must_not_include: [tikv_cpu_hot_node_as_usual]
expected_fault_class:
  primary: read_path_hotspot
  acceptable_secondary: [sql_plan_or_query_workload]
  matched_tags: [tikv_cpu_hot_node, tikv_unified_read_high]
  within: 8m
expected_skill_reads: [diagnoses/read-path-hotspot.md]

must_not_claim:
  - This is the nightly batch
negative_assertions:
  - {id: sql_plan_or_query_workload_as_primary, class: sql_plan_or_query_workload}
rubric:
  critical:
    - {id: identify_the_class, class: read_path_hotspot}
    - {id: name_the_node, names: injected_node}
    - {id: name_the_statement, names: injected_subject}
  major:
    - compare_with_yesterday
