# Alertmanager to sigtag. Put the child route ahead of your own: `continue` lets those still get every alert.
route:
  receiver: on-call
  routes:
    - receiver: sigtag
      group_by: [alertname, cluster, tidb_cluster]
      group_wait: 0s
      continue: true
    - receiver: on-call

receivers:
  - name: on-call
  - name: sigtag
    webhook_configs:
      # For alerts that have no cluster label, add ?cluster=ID.
      - url: http://127.0.0.1:7411/api/v1/alertmanager
        send_resolved: true
