# A whole catalogue for PostgreSQL, as prometheus-postgres-exporter shows it. It finds one fault: a locked table.
# docs/reference/manifests.md explains each key.

# Nothing of TiDB's is read before this file.
extends: none

# This label names a series' cluster. Series without it go to the cluster that `--cluster` names.
cluster_labels: [cluster]

components:
  # A target is a node of this component if the name of its Prometheus job ends in one of these words.
  postgres: {also_called: [postgresql]}

# A signal is one number per node and step.
signals:
  server_up:
    what: whether the exporter reaches the server
    component: postgres
    expr: min by (instance) (pg_up)
  exclusive_locks:
    what: ACCESS EXCLUSIVE locks, held or awaited
    component: postgres
    family: lock
    unit: count
    expr: sum by (instance) (pg_locks_count{mode="accessexclusivelock"})
  # The exporter does not say who waits for a lock. A session that waits counts as active, so they pile up here.
  active_sessions:
    what: active sessions
    component: postgres
    family: session
    unit: count
    expr: sum by (instance) (pg_stat_activity_count{state="active"})
  oldest_transaction:
    what: the age of the oldest open transaction
    component: postgres
    family: session
    unit: seconds
    expr: max by (instance) (pg_stat_activity_max_tx_duration)

# A tag is open while its condition holds. `hold` is the number of steps in a row that it takes to open.
tags:
  # Every ALTER TABLE takes such a lock for a moment, so it opens no incident by itself.
  exclusive_lock_held:
    about: A table has been locked against all use for several steps.
    symptom: stall
    when: [{signal: exclusive_locks, above: 0, hold: 3}]
  # No fixed number fits every server, so this compares a node with its own history.
  sessions_blocked:
    about: Far more sessions than usual are active on a node that has an exclusive lock.
    symptom: stall
    with: [exclusive_lock_held]
    opens_incident: true
    severity: major
    when: [{signal: active_sessions, compare: history, floor: 5, ratio: 3, hold: 3}]
  long_transaction:
    about: A transaction has been open for over a minute.
    symptom: stall
    when: [{signal: oldest_transaction, above: 60, hold: 1}]

  # Without these three, a server that cannot be seen would look healthy.
  server_unreachable:
    about: The exporter cannot connect to the server.
    symptom: missing
    direction: failed
    opens_incident: true
    when: [{signal: server_up, below: 1, hold: 3}]
  metrics_missing:
    about: No metrics have arrived for three minutes.
    symptom: missing
    fact: metrics_silent
    opens_incident: true
  tool_trouble:
    about: A poll of Prometheus failed, was partial or was empty.
    symptom: missing
    fact: tool_trouble
    opens_incident: true

# A class is the kind of fault that a set of tags suggests.
classes:
  table_lock:
    about: One transaction has locked a table, and other sessions wait for it.
    requires:
      - {name: exclusive_lock_held, key: true, same_node: true}
      - {name: sessions_blocked, same_node: true}
    supports:
      - {name: long_transaction}
