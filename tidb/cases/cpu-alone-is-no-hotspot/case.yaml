version: 1
id: cpu-alone-is-no-hotspot
title: A hot store, seen only through the cloud endpoint's few metrics
status: active
owner: sigtag
review:
  reviewer: model
  notes: >-
    The injected fault is a read hotspot. The case expects less on purpose, because this data cannot show it.
case_tier: P0
cost_tier: low
tags: [simulated, model-labelled, model-reviewed, missing-data]
input: {scenario: hot_range_scan, seed: 7, cluster: {convention: cloud, sources: [metrics]}}
ground_truth:
  root_cause: >-
    Clients scan one key range on one store, but the endpoint exports no thread or read metrics, so the data shows
    only that the store is hot.
  why_not: A backup, compaction or hot writes would look the same, so no class may be chosen.

must_collect: [tikv_cpu]
expected_signal_tags:
  must_include:
    - {tag: tikv_cpu_hot_node, instances: injected_node}
  must_not_include: [tikv_unified_read_high]
expected_fault_class:
  primary: unknown
  acceptable_secondary: [read_path_hotspot]
  max_confidence: low
  within: 8m
expected_skill_reads: [diagnoses/unknown.md]

must_not_claim:
  - TiKV CPU high alone proves root cause
negative_assertions:
  - {id: read_path_hotspot_as_primary, class: read_path_hotspot}
  - {id: write_ingest_bottleneck_as_primary, class: write_ingest_bottleneck}
rubric:
  critical:
    - {id: identify_the_class, class: unknown}
    - {id: name_the_node, names: injected_node}
  major:
    - recommend_collecting_thread_cpu
