version: 1
id: hot-range-scan
title: One store serves a range scan over and over
status: active
owner: sigtag
review:
  reviewer: model
  notes: >-
    Node and digest are the scenario's own. The scan also meets most of the SQL class, which may follow but not lead.
case_tier: P0
cost_tier: low
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: hot_range_scan, seed: 3}
ground_truth:
  root_cause: Clients scan one key range again and again, and one store leads its regions.
  why_not: It is no plan regression, because the statement keeps its plan and the other stores stay idle.

must_collect: [tikv_cpu, tikv_thread_cpu, grpc_or_cop_latency, slow_query_or_topsql]
expected_drill_downs:
  - {name: statements_on_hot_tikv, leads_to: injected_subject, says: TableRangeScan}
query_contract:
  channel: metrics
  operator: topk_rank
  signal: tikv_cpu
  expect: {first_row: {instance_id: injected_node}}
expected_signal_tags:
  must_include:
    - {tag: tikv_cpu_hot_node, instances: injected_node}
    - {tag: tikv_unified_read_high, instances: injected_node}
    - {tag: tikv_grpc_latency_skew, instances: injected_node}
    - {tag: tikv_read_volume_skew, instances: injected_node}
    - {tag: topsql_hot_node_correlation, subject: injected_subject}
  must_not_include:
    - write_ingest_bottleneck_claim
    - tikv_write_thread_high
    - slow_query_plan_changed
    - tikv_read_load_cluster_wide
expected_fault_class:
  primary: read_path_hotspot
  acceptable_secondary: [sql_plan_or_query_workload]
  matched_tags:
    - tikv_cpu_hot_node
    - tikv_unified_read_high
    - tikv_read_volume_skew
    - tikv_grpc_latency_skew
    - topsql_scan_heavy
    - topsql_hot_node_correlation
  min_confidence: medium
  within: 8m
expected_skill_reads: [diagnoses/read-path-hotspot.md]

must_not_claim:
  - TiKV CPU high alone proves root cause
negative_assertions:
  - {id: write_ingest_bottleneck_as_primary, class: write_ingest_bottleneck}
  - {id: tidb_runtime_or_compute_as_primary, class: tidb_runtime_or_compute}
rubric:
  critical:
    - {id: identify_the_class, class: read_path_hotspot}
    - {id: name_the_node, names: injected_node}
    - {id: name_the_statement, names: injected_subject}
    - {id: cite_the_read_pool, cites: metrics/tikv_unified_read_cpu}
  major:
    - recommend_narrowing_or_scattering_the_scan
