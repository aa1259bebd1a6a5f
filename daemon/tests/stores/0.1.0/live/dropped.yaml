signals:
  own_threads: {component: tikv, unit: count, expr: 'count by (instance) (tikv_thread_cpu_seconds_total)'}
  own_slow_runs: {by: cluster, records: {from: slow_query, take: count, window: 7m}}
