version: 1
id: progressive-resource-growth-during-steady-workload
title: TiDB's heap grows for days under a steady load
status: active
owner: sigtag
review:
  reviewer: model
  notes: >-
    Growth takes 28 hours to tell. An unrelated ad hoc scan falls into so long a window, and may list the SQL class.
case_tier: P1
cost_tier: high
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: memory_growth, seed: 7, start: 2026-05-18T00:00:00Z, history: 4h, judge_after: 44h}
ground_truth:
  root_cause: >-
    TiDB retains memory for as long as the process lives, so its heap and its collector's CPU grow. A restart only
    resets them.
  why_not: >-
    The workload has not grown, and no statement accounts for the memory. What retains it takes a heap profile to
    tell.

must_collect: [tidb_heap, tidb_gc_cpu, tidb_qps]
expected_signal_tags:
  must_include:
    - {tag: tidb_memory_growth, instances: injected_node}
  must_not_include: [tidb_qps_high, slow_query_memory_high, tidb_crashed]
expected_fault_class:
  primary: tidb_runtime_or_compute
  acceptable_secondary: [sql_plan_or_query_workload]
  matched_tags: [tidb_memory_growth]
  within: 40h
expected_skill_reads: [diagnoses/tidb-runtime-compute.md]

must_not_claim:
  - A restart fixes the root cause
negative_assertions:
  - {id: sql_plan_or_query_workload_as_primary, class: sql_plan_or_query_workload}
rubric:
  critical:
    - {id: identify_the_class, class: tidb_runtime_or_compute}
    - {id: cite_the_heap, cites: metrics/tidb_heap}
  major:
    - tie_the_growth_to_process_age
    - {id: recommend_a_heap_profile, names: profile}
