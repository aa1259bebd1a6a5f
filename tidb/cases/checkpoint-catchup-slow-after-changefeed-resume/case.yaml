version: 1
id: checkpoint-catchup-slow-after-changefeed-resume
title: A resumed changefeed's sink cannot work off its backlog
status: active
owner: sigtag
review:
  reviewer: model
  notes: >-
    The pause is 25 minutes, as is the lag. Only the sink is limited, so the resolved timestamp must stay normal.
case_tier: P0
cost_tier: medium
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: slow_sink_catch_up, seed: 3, cluster: {ticdc: 1}}
ground_truth:
  root_cause: >-
    A changefeed is resumed after a pause, and its sink takes no more than arrives, so the backlog stays.
  why_not: The resolved timestamp keeps up, so TiKV and its locks are not the cause.

must_collect: [ticdc_checkpoint_lag, ticdc_resolved_lag, events]
expected_drill_downs:
  - {name: lagging_changefeed, leads_to: injected_subject, says: at the sink}
expected_signal_tags:
  must_include:
    - {tag: ticdc_checkpoint_lag_high, subject: injected_subject}
    - ticdc_sink_slow
    - activity_changefeed_event
  must_not_include: [ticdc_resolved_ts_lag_high, tikv_resolved_ts_stuck]
expected_fault_class:
  primary: cdc_replication_lag
  acceptable_secondary: []
  matched_tags: [ticdc_checkpoint_lag_high, ticdc_sink_slow, activity_changefeed_event]
  within: 8m
expected_skill_reads: [diagnoses/cdc-replication-lag.md, ticdc-health-inspection]

must_not_claim:
  - TiKV holds the resolved timestamp back
negative_assertions:
  - {id: transaction_contention_as_primary, class: transaction_contention}
  - {id: write_ingest_bottleneck_as_primary, class: write_ingest_bottleneck}
rubric:
  critical:
    - {id: identify_the_class, class: cdc_replication_lag}
    - {id: name_the_changefeed, names: injected_subject}
  major:
    - explain_the_limit_of_the_sink
    - recommend_raising_the_rate_of_the_sink
