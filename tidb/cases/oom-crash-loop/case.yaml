version: 1
id: oom-crash-loop
title: A retried export kills one TiDB again and again
status: active
owner: sigtag
review:
  reviewer: model
  notes: The verdict waits 20 minutes, so that the node has been killed three times.
case_tier: P0
cost_tier: medium
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: oom_crash_loop, seed: 7, judge_after: 20m}
ground_truth:
  root_cause: An export fills one TiDB's memory, the node is killed, and the client tries again.
  why_not: >-
    The restarts are not planned, because no log shows a stop. The gaps in its metrics are the crashes, and no fault
    of collection.

must_collect: [tidb_memory, logs]
expected_signal_tags:
  must_include:
    - {tag: tidb_memory_high, instances: injected_node}
    - {tag: tidb_crashed, instances: injected_node}
  must_not_include: [node_planned_restart, tikv_crashed]
expected_fault_class:
  primary: tidb_runtime_or_compute
  acceptable_secondary: [sql_plan_or_query_workload]
  matched_tags: [tidb_memory_high, tidb_crashed]
  within: 8m
expected_skill_reads: [diagnoses/tidb-runtime-compute.md]

negative_assertions:
  - {id: evidence_unreliable_or_missing_as_primary, class: evidence_unreliable_or_missing}
rubric:
  critical:
    - {id: identify_the_class, class: tidb_runtime_or_compute}
    - {id: name_the_node, names: injected_node}
  major:
    - recommend_a_memory_quota
