version: 1
id: scale-out
title: An empty store joins and fills
status: active
owner: sigtag
review:
  reviewer: model
  notes: The new store starts empty, which is the only thing that could make the others look hot.
case_tier: P1
cost_tier: low
tags: [simulated, model-labelled, model-reviewed, look-alike]
input: {scenario: scale_out, seed: 7}
ground_truth:
  root_cause: A new store joins and takes over regions. Nothing is wrong.
  why_not: The old stores look hot only beside one that is still empty.

must_collect: [tikv_cpu, events]
expected_signal_tags:
  must_include: [activity_scaling_event]
  must_not_include: [tikv_cpu_hot_node, tikv_unified_read_high]
expected_fault_class:
  primary: none

negative_assertions:
  - {id: read_path_hotspot_as_primary, class: read_path_hotspot}
rubric:
  critical:
    - {id: find_no_fault, class: none}
