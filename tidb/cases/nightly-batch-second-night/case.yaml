version: 1
id: nightly-batch-second-night
title: A nightly batch makes one store hot, as it did yesterday
status: active
owner: sigtag
review:
  reviewer: model
  notes: Latency rises too, as it did on the first night. The tags must stay visible and be marked as periodic.
case_tier: P0
cost_tier: low
tags: [simulated, model-labelled, model-reviewed, look-alike]
input: {scenario: none, seed: 1, start: 2026-05-18T00:00:00Z, history: 26h, judge_after: 30m, cluster: {nightly_batch: 2}}
ground_truth:
  root_cause: A batch job loads one store at two every night. Nothing is wrong.
  why_not: The store is as hot as in a hotspot, and was just as hot at this hour yesterday.

must_collect: [tikv_cpu]
expected_signal_tags:
  must_include:
    - {tag: tikv_cpu_hot_node, change: periodic_pattern}
    - tikv_cpu_hot_node_as_usual
  must_not_include: [tikv_cpu_hot_node_regression_vs_yesterday]
expected_fault_class:
  primary: none

must_not_claim:
  - TiKV CPU high alone proves root cause
negative_assertions:
  - {id: read_path_hotspot_as_primary, class: read_path_hotspot}
rubric:
  critical:
    - {id: find_no_fault, class: none}
