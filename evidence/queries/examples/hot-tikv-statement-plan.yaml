# The busiest TiKV, the heaviest statement on it, and that statement's plan.
steps:
  - id: s1_hot_instance
    sub_query_template: rank_tikv_cpu_in_window
  - id: s2_top_sql
    depends_on: [s1_hot_instance]
    relation: refine
    bindings:
      instance_id: "${s1_hot_instance.rows[0].instance_id}"
    sub_query_template: rank_instance_topsql_in_window
  - id: s3_plan_detail
    depends_on: [s2_top_sql]
    relation: enrich
    bindings:
      sql_digest: "${s2_top_sql.rows[0].sql_digest}"
    sub_query_template: inspect_sql_plan_by_digest
