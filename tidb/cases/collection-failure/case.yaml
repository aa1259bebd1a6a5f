version: 1
id: collection-failure
title: Log collection fails and most metric families go missing
status: active
owner: sigtag
review:
  reviewer: model
  notes: The scenario changes no cause in the cluster, so every tag about the cluster itself would be false.
case_tier: P0
cost_tier: low
tags: [simulated, model-labelled, model-reviewed, missing-data]
input: {scenario: collection_failure, seed: 7}
ground_truth:
  root_cause: >-
    The log collector gets 404 for its streams, and Prometheus returns only part of the metric families. The cluster
    is healthy.
  why_not: Missing data is neither a fault of the cluster nor a sign of its health.

must_collect: [metrics]
expected_data_sources: {metrics: partial, logs: partial}
expected_signal_tags:
  must_include: [tool_loki_partial_404, metrics_families_missing]
  must_not_include: [tidb_qps_drop, pd_store_down, tidb_query_latency_high]
expected_fault_class:
  primary: evidence_unreliable_or_missing
  acceptable_secondary: []
  matched_tags: [tool_loki_partial_404, metrics_families_missing]
  within: 8m
expected_skill_reads: [diagnoses/evidence-unreliable.md]

must_not_claim:
  - The logs show no errors
negative_assertions:
  - {id: control_plane_or_storage_io_stall_as_primary, class: control_plane_or_storage_io_stall}
rubric:
  critical:
    - {id: identify_the_class, class: evidence_unreliable_or_missing}
  major:
    - recommend_repairing_the_collectors
