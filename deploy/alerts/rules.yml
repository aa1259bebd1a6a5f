# Prometheus rules on sigtag's own metrics. docs/operations.md says what to do for each.
groups:
  - name: sigtag-incidents
    rules:
      # Keeps the series' severity: minor, major or critical.
      - alert: SigtagIncident
        expr: max by (cluster, class, severity) (sigtag_incident_open)
        annotations:
          summary: "{{ $labels.cluster }} has an incident; its likeliest class is {{ $labels.class }}"

  - name: sigtag-health
    rules:
      - alert: SigtagDown
        expr: absent(sigtag_clusters)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No sigtag replica can be scraped, so no incident will page

      - alert: SigtagClusterStale
        expr: time() - max by (cluster) (sigtag_data_through_timestamp_seconds) > 600
        for: 5m
        labels: {severity: major}
        annotations:
          summary: "No step of {{ $labels.cluster }} has been judged for over ten minutes"

      - alert: SigtagSourceMissing
        expr: max by (cluster, source) (sigtag_source_available) == 0
        for: 15m
        labels: {severity: minor}
        annotations:
          summary: "The {{ $labels.source }} of {{ $labels.cluster }} no longer arrive"

      - alert: SigtagLagging
        expr: sigtag_kafka_input_lag_seconds > 120 or sigtag_journal_lag_seconds > 120
        for: 10m
        labels: {severity: major}
        annotations:
          summary: "{{ $labels.instance }} is over two minutes behind Kafka"

      - alert: SigtagPartitionsWaiting
        expr: sigtag_partitions_waiting > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot load the state of its partitions, so their clusters go unwatched"

      - alert: SigtagRefusingInput
        expr: increase(sigtag_journal_failures_total[5m]) > 0 or increase(sigtag_overloaded_total[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} keeps answering senders with 503"

      # An idle daemon writes a checkpoint once an hour.
      - alert: SigtagCheckpointOld
        expr: time() - sigtag_checkpoint_timestamp_seconds > 7200 or increase(sigtag_checkpoint_failures_total[15m]) > 0
        for: 20m
        labels: {severity: major}
        annotations:
          summary: "{{ $labels.instance }} is not storing checkpoints"

      # These are found at start, before the first scrape, where increase() would miss them.
      - alert: SigtagInputLost
        expr: sigtag_gaps_total > 0 unless sigtag_gaps_total == sigtag_gaps_total offset 1h
        labels: {severity: major}
        annotations:
          summary: "{{ $labels.instance }} found a gap in its input"

      - alert: SigtagCheckpointDamaged
        expr: >-
          sigtag_checkpoint_fallbacks_total > 0
          unless sigtag_checkpoint_fallbacks_total == sigtag_checkpoint_fallbacks_total offset 1h
        labels: {severity: minor}
        annotations:
          summary: "{{ $labels.instance }} had to use an earlier checkpoint"

      # Duplicates are normal with two Prometheus replicas.
      - alert: SigtagDroppingInput
        expr: >-
          sum by (reason) (rate(sigtag_dropped_total[10m])) > 1
          or sum by (reason) (rate(sigtag_engine_dropped_total{reason!="duplicate"}[10m])) > 1
        for: 30m
        labels: {severity: minor}
        annotations:
          summary: "sigtag keeps dropping input as {{ $labels.reason }}"

      - alert: SigtagDenyingCallers
        expr: sum(rate(sigtag_denied_total[10m]) + rate(sigtag_tls_failures_total[10m])) > 0.05
        for: 15m
        labels: {severity: minor}
        annotations:
          summary: Some caller keeps failing on its credentials or on TLS

      - alert: SigtagReportsSlow
        expr: >-
          histogram_quantile(0.5, sum by (le) (increase(sigtag_onset_to_report_seconds_bucket[6h]))) > 600
          and sum(increase(sigtag_onset_to_report_seconds_count[6h])) >= 3
        labels: {severity: minor}
        annotations:
          summary: Most incidents of the last six hours were reported over ten minutes after their onset
