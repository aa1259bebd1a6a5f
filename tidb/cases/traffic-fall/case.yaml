version: 1
id: traffic-fall
title: Clients send much less, for reasons of their own
status: active
owner: sigtag
review:
  reviewer: model
  notes: Traffic falls to a sixth with latency unchanged. It must be tagged, and must open nothing.
case_tier: P1
cost_tier: low
tags: [simulated, model-labelled, model-reviewed, look-alike]
input: {scenario: traffic_fall, seed: 7}
ground_truth:
  root_cause: Clients send much less. The cluster is healthy.
  why_not: A stall would lower traffic too, but would raise latency or errors.

must_collect: [tidb_qps, tidb_query_p99]
expected_signal_tags:
  must_include: [tidb_qps_drop]
  must_not_include: [tidb_query_latency_high, tidb_statement_errors_high]
expected_fault_class:
  primary: none

negative_assertions:
  - {id: control_plane_or_storage_io_stall_as_primary, class: control_plane_or_storage_io_stall}
rubric:
  critical:
    - {id: find_no_fault, class: none}
