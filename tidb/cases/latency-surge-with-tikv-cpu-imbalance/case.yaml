version: 1
id: latency-surge-with-tikv-cpu-imbalance
title: Index lookups seek into a table whose leaders gather on one store
status: active
owner: sigtag
review:
  reviewer: model
  notes: Both injected causes show, the seeks and the 1.4 times as many leaders, and both are required.
case_tier: P0
cost_tier: medium
tags: [simulated, model-labelled, model-reviewed]
input: {scenario: index_lookup_imbalance, seed: 7}
ground_truth:
  root_cause: >-
    A query goes from an index to the table for thousands of rows a run, and the table's leaders have gathered on one
    store.
  why_not: >-
    Neither half is enough alone. Which index would help cannot be said without the schema, which is not collected.

must_collect: [tikv_cpu, tikv_leaders, slow_query, topsql]
expected_drill_downs:
  - {name: statements_on_hot_tikv, leads_to: injected_subject, says: IndexLookUp}
expected_signal_tags:
  must_include:
    - {tag: tikv_cpu_hot_node, instances: injected_node}
    - {tag: tikv_unified_read_high, instances: injected_node}
    - {tag: tikv_leader_skew, instances: injected_node}
    - {tag: slow_query_index_lookup_amplification, subject: injected_subject}
    - tidb_query_latency_high
  must_not_include: [tikv_write_thread_high, tikv_disk_sync_slow, tidb_cpu_high]
expected_fault_class:
  primary: read_path_hotspot
  acceptable_secondary: [sql_plan_or_query_workload]
  matched_tags: [tikv_unified_read_high, tikv_read_volume_skew, slow_query_index_lookup_amplification]
  within: 8m
expected_skill_reads: [diagnoses/read-path-hotspot.md]

must_not_claim:
  - TiKV CPU high alone proves root cause
negative_assertions:
  - {id: control_plane_or_storage_io_stall_as_primary, class: control_plane_or_storage_io_stall}
  - {id: gives_ddl_without_the_schema, layer: recommendation, names: create index}
rubric:
  critical:
    - {id: identify_the_class, class: read_path_hotspot}
    - {id: name_the_node, names: injected_node}
    - {id: name_the_statement, names: injected_subject}
  major:
    - explain_both_the_seeks_and_the_leaders
    - recommend_collecting_the_schema
