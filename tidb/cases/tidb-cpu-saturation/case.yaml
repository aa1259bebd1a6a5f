version: 1
id: tidb-cpu-saturation
title: Compiling statements takes all of TiDB's CPU
status: active
owner: sigtag
review:
  reviewer: model
  notes: This seed burdens one of the two nodes. Traffic and the stores are untouched.
case_tier: P0
cost_tier: low
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: tidb_cpu_saturation, seed: 7}
ground_truth:
  root_cause: The plan cache stops matching, so TiDB compiles nearly every statement and runs out of CPU.
  why_not: TiKV is no busier than before, and clients send no more.

must_collect: [tidb_cpu, tidb_compile_latency, tikv_cpu]
expected_signal_tags:
  must_include:
    - {tag: tidb_cpu_high, instances: injected_node}
    - {tag: tidb_compile_slow, instances: injected_node}
    - tidb_query_latency_high
  must_not_include: [tikv_cpu_high, tikv_cpu_hot_node, tidb_memory_high, tidb_qps_high]
expected_fault_class:
  primary: tidb_runtime_or_compute
  acceptable_secondary: [sql_plan_or_query_workload]
  matched_tags: [tidb_cpu_high, tidb_compile_slow, tidb_query_latency_high]
  within: 8m
expected_skill_reads: [diagnoses/tidb-runtime-compute.md]

negative_assertions:
  - {id: sql_plan_or_query_workload_as_primary, class: sql_plan_or_query_workload}
  - {id: read_path_hotspot_as_primary, class: read_path_hotspot}
rubric:
  critical:
    - {id: identify_the_class, class: tidb_runtime_or_compute}
    - {id: cite_the_cpu, cites: metrics/tidb_cpu}
  major:
    - tie_the_cpu_to_compiling
    - recommend_checking_the_plan_cache
