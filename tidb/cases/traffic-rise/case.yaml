version: 1
id: traffic-rise
title: Clients send more, within capacity
status: active
owner: sigtag
review:
  reviewer: model
  notes: Traffic rises 1.9 times and CPU with it, to about half of the cores.
case_tier: P1
cost_tier: low
tags: [simulated, model-labelled, model-reviewed, look-alike]
input: {scenario: traffic_rise, seed: 7}
ground_truth:
  root_cause: Clients send nearly twice as much, and the cluster has room for it.
  why_not: Every node rises alike, and statements stay fast.

must_collect: [tidb_qps, tidb_query_p99]
expected_signal_tags:
  must_include: [tidb_qps_high]
  must_not_include: [tidb_query_latency_high, tikv_cpu_hot_node]
expected_fault_class:
  primary: none

negative_assertions:
  - {id: sql_plan_or_query_workload_as_primary, class: sql_plan_or_query_workload}
  - {id: tidb_runtime_or_compute_as_primary, class: tidb_runtime_or_compute}
rubric:
  critical:
    - {id: find_no_fault, class: none}
