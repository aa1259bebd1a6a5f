# A statement's plans, with estimated and actual rows. Without a `sql_digest`, the plans that took most time.
sub_query_template: inspect_sql_plan_by_digest
query_contract:
  channel: workload_query
  scope: plan_digest
  operator: decode_plan
  time_contract: window
  return_shape: structured_blob
