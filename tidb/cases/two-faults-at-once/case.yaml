version: 1
id: two-faults-at-once
title: A read hotspot and deadlocks begin together
status: active
owner: sigtag
review:
  reviewer: model
  notes: >-
    Both classes have all their requirements met, and nothing injected ranks one over the other, so either may lead.
case_tier: P2
cost_tier: low
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: [hot_range_scan, deadlocks], seed: 3}
ground_truth:
  root_cause: >-
    Two unrelated faults begin together: one store serves a repeated range scan, and transfers deadlock.
  why_not: Neither explains the other, so a conclusion with one cause is incomplete.

must_collect: [tikv_unified_read_cpu, deadlocks]
expected_signal_tags:
  must_include:
    - {tag: tikv_unified_read_high, instances: injected_node}
    - txn_deadlocks
  must_not_include: [tikv_write_thread_high]
expected_fault_class:
  primary: read_path_hotspot
  acceptable_secondary: [sql_plan_or_query_workload]
  second_fault: transaction_contention
  within: 8m
expected_skill_reads: [diagnoses/read-path-hotspot.md, diagnoses/transaction-contention.md]

negative_assertions:
  - {id: sql_plan_or_query_workload_as_primary, class: sql_plan_or_query_workload}
rubric:
  critical:
    - {id: cite_both_faults, cites: [metrics/tikv_unified_read_cpu, metrics/deadlocks]}
  major:
    - keep_the_two_faults_apart
