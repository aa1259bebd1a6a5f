# promtool test rules deploy/alerts/rules.test.yml
rule_files: [rules.yml]
tests:
  - name: an incident pages once while it moves between replicas, and ends when it closes
    interval: 1m
    input_series:
      - {series: 'sigtag_incident_open{instance="a",cluster="c",class="unknown",severity="major"}', values: 1x3 stale}
      - {series: 'sigtag_incident_open{instance="b",cluster="c",class="unknown",severity="major"}', values: _ _ 1x3 stale}
    alert_rule_test:
      - alertname: SigtagIncident
        eval_time: 3m
        exp_alerts:
          - exp_labels: {cluster: c, class: unknown, severity: major}
            exp_annotations: {summary: "c has an incident; its likeliest class is unknown"}
      - {alertname: SigtagIncident, eval_time: 7m}

  - name: a restart is no outage
    interval: 1m
    input_series:
      - {series: 'sigtag_clusters{instance="a"}', values: 1x5 stale _ 1x5 stale}
    alert_rule_test:
      - {alertname: SigtagDown, eval_time: 7m}
      - alertname: SigtagDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No sigtag replica can be scraped, so no incident will page"}

  - name: only the cluster that stands still is stale
    interval: 1m
    input_series:
      - {series: 'sigtag_data_through_timestamp_seconds{cluster="live"}', values: 0+60x30}
      - {series: 'sigtag_data_through_timestamp_seconds{cluster="c"}', values: 0x30}
    alert_rule_test:
      - {alertname: SigtagClusterStale, eval_time: 10m}
      - alertname: SigtagClusterStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: {cluster: c, severity: major}
            exp_annotations: {summary: "No step of c has been judged for over ten minutes"}

  - name: a source that stays away
    interval: 1m
    input_series:
      - {series: 'sigtag_source_available{cluster="c",source="logs"}', values: 1x5 0x20}
    alert_rule_test:
      - {alertname: SigtagSourceMissing, eval_time: 15m}
      - alertname: SigtagSourceMissing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {cluster: c, source: logs, severity: minor}
            exp_annotations: {summary: "The logs of c no longer arrive"}

  - name: either lag counts, and a backlog that clears does not
    interval: 1m
    input_series:
      - {series: 'sigtag_kafka_input_lag_seconds{instance="a"}', values: 1x20}
      - {series: 'sigtag_journal_lag_seconds{instance="a"}', values: 300x20}
      - {series: 'sigtag_kafka_input_lag_seconds{instance="b"}', values: 3600x5 1x15}
    alert_rule_test:
      - {alertname: SigtagLagging, eval_time: 5m}
      - alertname: SigtagLagging
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, severity: major}
            exp_annotations: {summary: "a is over two minutes behind Kafka"}

  - name: a rebalance is no alert
    interval: 1m
    input_series:
      - {series: 'sigtag_partitions_waiting{instance="a"}', values: 2 0x5 2x10}
    alert_rule_test:
      - {alertname: SigtagPartitionsWaiting, eval_time: 6m}
      - alertname: SigtagPartitionsWaiting
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "a cannot load the state of its partitions, so their clusters go unwatched"}

  - name: one burst of 503 is no alert
    interval: 1m
    input_series:
      - {series: 'sigtag_journal_failures_total{instance="a"}', values: 0+5x20}
      - {series: 'sigtag_overloaded_total{instance="b"}', values: 0 900x20}
    alert_rule_test:
      - {alertname: SigtagRefusingInput, eval_time: 5m}
      - alertname: SigtagRefusingInput
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "a keeps answering senders with 503"}

  - name: checkpoints that fail or stop, but not hourly ones
    interval: 1m
    input_series:
      - {series: 'sigtag_checkpoint_timestamp_seconds{instance="a"}', values: 0x180}
      - {series: 'sigtag_checkpoint_timestamp_seconds{instance="idle"}', values: 0x59 3600x59 7200x60}
      - {series: 'sigtag_checkpoint_failures_total{instance="b"}', values: 0+1x40}
      - {series: 'sigtag_checkpoint_failures_total{instance="once"}', values: 0 1x40}
    alert_rule_test:
      - alertname: SigtagCheckpointOld
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: b, severity: major}
            exp_annotations: {summary: "b is not storing checkpoints"}
      - {alertname: SigtagCheckpointOld, eval_time: 100m}
      - alertname: SigtagCheckpointOld
        eval_time: 150m
        exp_alerts:
          - exp_labels: {instance: a, severity: major}
            exp_annotations: {summary: "a is not storing checkpoints"}

  - name: a gap that was counted before the first scrape
    interval: 1m
    input_series:
      - {series: 'sigtag_gaps_total{instance="a"}', values: 1x90}
      - {series: 'sigtag_gaps_total{instance="b"}', values: 0x90}
    alert_rule_test:
      - alertname: SigtagInputLost
        eval_time: 1m
        exp_alerts:
          - exp_labels: {instance: a, severity: major}
            exp_annotations: {summary: "a found a gap in its input"}
      - {alertname: SigtagInputLost, eval_time: 70m}

  - name: a fallback to the earlier checkpoint
    interval: 1m
    input_series:
      - {series: 'sigtag_checkpoint_fallbacks_total{instance="a"}', values: 0x70 1x70}
    alert_rule_test:
      - {alertname: SigtagCheckpointDamaged, eval_time: 65m}
      - alertname: SigtagCheckpointDamaged
        eval_time: 75m
        exp_alerts:
          - exp_labels: {instance: a, severity: minor}
            exp_annotations: {summary: "a had to use an earlier checkpoint"}
      - {alertname: SigtagCheckpointDamaged, eval_time: 135m}

  - name: duplicates and a trickle are no alert
    interval: 1m
    input_series:
      - {series: 'sigtag_engine_dropped_total{reason="duplicate"}', values: 0+9000x60}
      - {series: 'sigtag_engine_dropped_total{reason="late"}', values: 0+600x60}
      - {series: 'sigtag_dropped_total{reason="malformed"}', values: 0+1x60}
    alert_rule_test:
      - {alertname: SigtagDroppingInput, eval_time: 20m}
      - alertname: SigtagDroppingInput
        eval_time: 45m
        exp_alerts:
          - exp_labels: {reason: late, severity: minor}
            exp_annotations: {summary: "sigtag keeps dropping input as late"}

  - name: a sender with a wrong secret, but not a browser's first request
    interval: 1m
    input_series:
      - {series: 'sigtag_denied_total{instance="a"}', values: 0+1x30 30+60x30}
      - {series: 'sigtag_tls_failures_total{instance="a"}', values: 0x61}
    alert_rule_test:
      - {alertname: SigtagDenyingCallers, eval_time: 30m}
      - alertname: SigtagDenyingCallers
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: minor}
            exp_annotations: {summary: "Some caller keeps failing on its credentials or on TLS"}

  - name: one slow report is no alert
    interval: 1m
    input_series:
      - {series: 'sigtag_onset_to_report_seconds_bucket{le="600"}', values: 0x60}
      - {series: 'sigtag_onset_to_report_seconds_bucket{le="1800"}', values: 0 1x30 4x30}
      - {series: 'sigtag_onset_to_report_seconds_bucket{le="+Inf"}', values: 0 1x30 4x30}
      - {series: 'sigtag_onset_to_report_seconds_count', values: 0 1x30 4x30}
    alert_rule_test:
      - {alertname: SigtagReportsSlow, eval_time: 20m}
      - alertname: SigtagReportsSlow
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: minor}
            exp_annotations: {summary: "Most incidents of the last six hours were reported over ten minutes after their onset"}
