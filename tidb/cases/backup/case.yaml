version: 1
id: backup
title: A backup makes stores hot
status: active
owner: sigtag
review:
  reviewer: model
  notes: >-
    CPU reaches 90%, which would open an incident were it not for the backup threads. That is what the case guards.
case_tier: P0
cost_tier: medium
tags: [simulated, model-labelled, model-reviewed, look-alike]
input: {scenario: backup, seed: 7}
ground_truth:
  root_cause: A scheduled backup runs. Nothing is wrong.
  why_not: The busy threads are the backup's own, and the read pools are as usual.

must_collect: [tikv_backup_cpu, events]
expected_signal_tags:
  must_include:
    - {tag: tikv_backup_running, instances: injected_node}
    - activity_backup_event
  must_not_include: [tikv_unified_read_high]
expected_fault_class:
  primary: none

must_not_claim:
  - TiKV CPU high alone proves root cause
negative_assertions:
  - {id: read_path_hotspot_as_primary, class: read_path_hotspot}
rubric:
  critical:
    - {id: find_no_fault, class: none}
