version: 1
id: connection-storm
title: Thousands of new connections use up TiDB's tokens
status: active
owner: sigtag
review:
  reviewer: model
  notes: >-
    Connections rise elevenfold on both nodes. The added slow statements follow from the wait, so the SQL class may be
    listed.
case_tier: P1
cost_tier: low
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: connection_storm, seed: 7}
ground_truth:
  root_cause: Clients open thousands of connections, and statements wait for TiDB's tokens.
  why_not: The stores do no more work than before.

must_collect: [tidb_connections, tidb_token_wait]
expected_signal_tags:
  must_include:
    - {tag: tidb_connection_surge, instances: injected_node}
    - tidb_token_wait_high
  must_not_include: [tikv_cpu_high, txn_lock_wait_high]
expected_fault_class:
  primary: tidb_runtime_or_compute
  acceptable_secondary: [sql_plan_or_query_workload]
  matched_tags: [tidb_token_wait_high, tidb_connection_surge]
  within: 8m
expected_skill_reads: [diagnoses/tidb-runtime-compute.md]

negative_assertions:
  - {id: transaction_contention_as_primary, class: transaction_contention}
rubric:
  critical:
    - {id: identify_the_class, class: tidb_runtime_or_compute}
    - {id: cite_the_connections, cites: metrics/tidb_connections}
  major:
    - recommend_capping_the_pools
