# Was there a DDL job or an ANALYZE?
sub_query_template: list_schema_changes_in_window
query_contract:
  channel: change_event
  scope: cluster
  operator: event_list
  time_contract: window
  return_shape: table_rows
