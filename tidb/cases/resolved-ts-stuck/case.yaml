version: 1
id: resolved-ts-stuck
title: A leftover lock holds every changefeed back
status: active
owner: sigtag
review:
  reviewer: model
  notes: >-
    The lock is on one store and the sinks are untouched, so the upstream specialist is due and a slow sink would be
    false.
case_tier: P1
cost_tier: low
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: resolved_ts_stuck, seed: 3, cluster: {ticdc: 1}}
ground_truth:
  root_cause: A leftover lock on one store keeps the resolved timestamp from moving.
  why_not: The sinks are idle, and tuning them would change nothing.

must_collect: [ticdc_checkpoint_lag, ticdc_resolved_lag, tikv_resolved_lag]
expected_drill_downs:
  - {name: lagging_changefeed, says: upstream}
expected_signal_tags:
  must_include:
    - ticdc_checkpoint_lag_high
    - ticdc_resolved_ts_lag_high
    - {tag: tikv_resolved_ts_stuck, instances: injected_node}
  must_not_include: [ticdc_sink_slow, ticdc_sink_errors]
expected_fault_class:
  primary: cdc_replication_lag
  acceptable_secondary: []
  matched_tags: [ticdc_checkpoint_lag_high, tikv_resolved_ts_stuck]
  within: 8m
expected_skill_reads: [diagnoses/cdc-replication-lag.md, ticdc-health-inspection, tikv-cdc]

must_not_claim:
  - The sink is too slow
negative_assertions:
  - {id: transaction_contention_as_primary, class: transaction_contention}
rubric:
  critical:
    - {id: identify_the_class, class: cdc_replication_lag}
    - {id: name_the_node, names: injected_node}
  major:
    - recommend_resolving_the_lock
