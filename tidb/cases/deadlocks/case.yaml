version: 1
id: deadlocks
title: Transfers take their locks in opposite orders
status: active
owner: sigtag
review:
  reviewer: model
  notes: >-
    Only lock causes are injected. Deadlocked statements are retried, so a tag for conflicts is neither required nor
    forbidden.
case_tier: P1
cost_tier: low
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: deadlocks, seed: 7}
ground_truth:
  root_cause: Transfers hold locks for seconds and take them in opposite orders.
  why_not: The statements are cheap, and no node is saturated.

must_collect: [deadlocks, tikv_lock_waiters]
expected_signal_tags:
  must_include: [txn_deadlocks, txn_lock_wait_high]
  must_not_include: [tikv_raft_append_slow, tidb_cpu_high]
expected_fault_class:
  primary: transaction_contention
  acceptable_secondary: [sql_plan_or_query_workload]
  matched_tags: [txn_deadlocks, txn_lock_wait_high]
  within: 8m
expected_skill_reads: [diagnoses/transaction-contention.md, transaction-handbook]

negative_assertions:
  - {id: sql_plan_or_query_workload_as_primary, class: sql_plan_or_query_workload}
  - {id: write_ingest_bottleneck_as_primary, class: write_ingest_bottleneck}
rubric:
  critical:
    - {id: identify_the_class, class: transaction_contention}
    - {id: name_the_statement, names: injected_subject}
  major:
    - recommend_one_lock_order
