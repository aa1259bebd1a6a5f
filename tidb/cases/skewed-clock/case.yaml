version: 1
id: skewed-clock
title: One node stamps its telemetry minutes ahead
status: active
owner: sigtag
review:
  reviewer: model
  notes: >-
    One store is over seven minutes ahead. Its metrics seem missing at first, which is true of their times and is
    allowed.
case_tier: P1
cost_tier: low
tags: [simulated, model-labelled, model-reviewed, missing-data]
input: {scenario: skewed_clock, seed: 7}
ground_truth:
  root_cause: One node's clock is minutes ahead. The cluster is healthy.
  why_not: Its data has not stopped; it is filed under the wrong time.

must_collect: [metrics]
expected_signal_tags:
  must_include: [clock_skew]
  must_not_include: [pd_store_down, tidb_query_latency_high]
expected_fault_class:
  primary: evidence_unreliable_or_missing
  acceptable_secondary: []
  matched_tags: [clock_skew]
  within: 8m
expected_skill_reads: [diagnoses/evidence-unreliable.md]

negative_assertions:
  - {id: control_plane_or_storage_io_stall_as_primary, class: control_plane_or_storage_io_stall}
rubric:
  critical:
    - {id: identify_the_class, class: evidence_unreliable_or_missing}
  major:
    - recommend_correcting_the_clock
