signals:
  own_cpu: {what: CPU, component: tikv, unit: count, expr: 'sum by (instance) (rate(tikv_thread_cpu_seconds_total[2m]))'}
  own_failures: {component: tidb, records: {from: logs, named: [statement_failed], take: count, window: 10m}}
  own_slow_time: {by: digest, records: {from: slow_query, at_least: {total_keys: 1}, field: query_time, take: max}}
  own_failed_runs: {by: cluster, records: {from: slow_query, at_least: {failed: 1}, take: count}}
tags:
  own_cpu_high: {symptom: saturation, when: [{signal: own_cpu, above: 0.5}, {signal: own_cpu, above: 2.5, severity: major}]}
