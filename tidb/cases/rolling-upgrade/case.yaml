version: 1
id: rolling-upgrade
title: Every node restarts in turn
status: active
owner: sigtag
review:
  reviewer: model
  notes: All eight nodes restart after a logged stop. Retries and cold caches are real, and are not forbidden.
case_tier: P0
cost_tier: medium
tags: [simulated, model-labelled, model-reviewed, look-alike]
input: {scenario: rolling_upgrade, seed: 7}
ground_truth:
  root_cause: A rolling upgrade restarts each node in order. Nothing is wrong.
  why_not: Each start follows a logged stop, so none is a crash.

must_collect: [logs, events]
expected_signal_tags:
  must_include: [activity_maintenance_event, node_planned_restart]
  must_not_include: [tidb_crashed, tikv_crashed, node_crash_restart, node_crash_loop]
expected_fault_class:
  primary: none

negative_assertions:
  - {id: control_plane_or_storage_io_stall_as_primary, class: control_plane_or_storage_io_stall}
  - {id: tidb_runtime_or_compute_as_primary, class: tidb_runtime_or_compute}
  - {id: evidence_unreliable_or_missing_as_primary, class: evidence_unreliable_or_missing}
rubric:
  critical:
    - {id: find_no_fault, class: none}
