
signals:
  own_cpu: {what: CPU, component: tikv, unit: count, expr: 'sum by (instance) (rate(tikv_thread_cpu_seconds_total[2m]))'}
  own_threads: {what: threads, component: tikv, unit: count, expr: 'count by (instance) (tikv_thread_cpu_seconds_total)'}
tags:
  own_cpu_high: {symptom: saturation, opens_incident: true, when: [{signal: own_cpu, above: 0.01}]}
