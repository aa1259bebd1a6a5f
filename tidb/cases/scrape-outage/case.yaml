version: 1
id: scrape-outage
title: Prometheus cannot reach a healthy component
status: active
owner: sigtag
review:
  reviewer: model
  notes: This seed hides the PD nodes. They go on serving, so any tag for latency or a lost store would be false.
case_tier: P0
cost_tier: low
tags: [simulated, model-labelled, model-reviewed, missing-data]
input: {scenario: scrape_outage, seed: 7}
ground_truth:
  root_cause: Prometheus cannot reach any node of one component. The cluster is healthy.
  why_not: Nothing else misses those nodes, and clients notice nothing.

must_collect: [scrape_up]
expected_data_sources: {metrics: partial}
expected_signal_tags:
  must_include:
    - component_scrape_failed
    - {tag: scrape_failed, instances: injected_node}
  must_not_include: [pd_store_down, pd_store_disconnected, tikv_store_lost, tidb_query_latency_high]
expected_fault_class:
  primary: evidence_unreliable_or_missing
  acceptable_secondary: []
  matched_tags: [component_scrape_failed]
  within: 8m
expected_skill_reads: [diagnoses/evidence-unreliable.md]

must_not_claim:
  - The nodes are down
negative_assertions:
  - {id: control_plane_or_storage_io_stall_as_primary, class: control_plane_or_storage_io_stall}
rubric:
  critical:
    - {id: identify_the_class, class: evidence_unreliable_or_missing}
  major:
    - recommend_repairing_the_scrape
