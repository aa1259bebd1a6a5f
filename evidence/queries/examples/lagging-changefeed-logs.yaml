# The changefeed that lags most, and its warnings and errors.
steps:
  - id: s1_rank_changefeed
    sub_query_template: rank_changefeed_lag_in_window
  - id: s2_logs
    depends_on: [s1_rank_changefeed]
    relation: refine
    bindings:
      changefeed_id: "${s1_rank_changefeed.rows[0].changefeed_id}"
    sub_query_template: inspect_changefeed_logs_in_window
