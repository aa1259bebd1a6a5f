# Which TiKV used the most CPU?
sub_query_template: rank_tikv_cpu_in_window
query_contract:
  channel: metrics
  scope: instance
  operator: topk_rank
  time_contract: window
  return_shape: table_rows
