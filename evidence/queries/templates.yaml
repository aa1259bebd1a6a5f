# Named queries. A query that names one as its `sub_query_template` may override any of its fields.
rank_tikv_cpu_in_window: {channel: metrics, scope: instance, operator: topk_rank, signal: tikv_cpu}
rank_instance_topsql_in_window: {channel: workload_query, operator: topk_rank}
inspect_sql_by_digest: {channel: workload_query, scope: sql_digest, operator: detail_lookup}
inspect_sql_plan_by_digest: {channel: workload_query, scope: plan_digest, operator: decode_plan}
list_schema_changes_in_window: {channel: change_event, scope: cluster, operator: event_list, kinds: ['*ddl*', '*analyze*']}
list_restarts_in_window: {channel: system_infra, operator: event_list, kinds: ['*start', stop]}
rank_changefeed_lag_in_window:
  {channel: task_state, scope: changefeed, operator: topk_rank, signal: ticdc_checkpoint_lag, aggregate: max}
inspect_changefeed_logs_in_window: {channel: logs, scope: changefeed, operator: log_slice, component: ticdc, level: warn}
