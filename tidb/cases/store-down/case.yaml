version: 1
id: store-down
title: One store dies and stays away
status: active
owner: sigtag
review:
  reviewer: model
  notes: The failed scrape is real but explained, so the class about evidence may not be listed.
case_tier: P0
cost_tier: low
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: store_down, seed: 7}
ground_truth:
  root_cause: One TiKV dies without warning, and does not come back.
  why_not: >-
    Its metrics stop too, but PD and the other stores miss it, so the node is lost and not only its scrape.

must_collect: [pd_disconnected_stores, scrape_up]
expected_signal_tags:
  must_include:
    - pd_store_disconnected
    - {tag: tikv_store_lost, instances: injected_node}
    - pd_regions_unhealthy
  must_not_include: [node_planned_restart, component_scrape_failed]
expected_fault_class:
  primary: control_plane_or_storage_io_stall
  acceptable_secondary: [sql_plan_or_query_workload]
  matched_tags: [pd_store_disconnected, tikv_store_lost, pd_regions_unhealthy]
  within: 8m
expected_skill_reads: [diagnoses/control-plane-storage-io-stall.md]

negative_assertions:
  - {id: evidence_unreliable_or_missing_as_primary, class: evidence_unreliable_or_missing}
rubric:
  critical:
    - {id: identify_the_class, class: control_plane_or_storage_io_stall}
    - {id: name_the_node, names: injected_node}
  major:
    - recommend_restoring_the_store
