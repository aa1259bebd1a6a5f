# Whether the telemetry itself can be trusted, and errors that no pattern knows.
patterns:
  # An ordinary start or stop writes these at level ERROR.
  routine_error:
    contains:
      - batch_raft send response fail
      - region sync with leader meet error
      - Failed to send write flow statistics
    ignore: true

signals:
  # Keyed by `target`: a failed scrape must not count as a measurement of the instance.
  scrape_up:
    what: whether the scrape succeeded
    family: collection
    by: target
    names_a_node: true
    expr: >-
      label_replace(min by (instance) (up{${servers}}), "target", "$1", "instance", "(.*)")
  component_scrape_up:
    what: whether any of the job's several nodes could be scraped
    family: collection
    by: job
    expr: >-
      max by (job) (up{${servers}})
      and count by (job) (up{${servers}}) > 1
  new_error_lines:
    what: errors of a kind not seen before
    family: log
    unit: count
    records: {from: logs, at_least: {is_new: 1}, take: count}
  unknown_error_lines:
    what: errors that no pattern knows
    family: log
    unit: count
    records: {from: logs, take: count}

tags:
  metrics_missing:
    about: No metrics have arrived for three minutes.
    symptom: missing
    fact: metrics_silent
    opens_incident: true
  metrics_component_missing:
    about: No metrics come from any node of one component.
    symptom: missing
    fact: component_silent
    opens_incident: true
  metrics_node_missing:
    about: A node's metrics have stopped. It may have been removed on purpose.
    symptom: missing
    fact: node_silent
  metrics_node_lagging:
    about: A node's metrics come after their steps have closed. They are judged when they come, so its tags are late.
    symptom: missing
    fact: node_lagging
  input_not_judged:
    about: Input was acknowledged and could not be judged. The note says how much, from which nodes and why.
    symptom: missing
    fact: input_unjudged
  metrics_families_missing:
    about: Nodes still report, but several of their basic metrics have stopped.
    symptom: missing
    fact: signals_lost
    opens_incident: true
  scrape_failed:
    about: Prometheus cannot scrape a node, which may be down or only out of its reach.
    symptom: missing
    direction: failed
    opens_incident: true
    when: [{signal: scrape_up, below: 1, hold: 4}]
  component_scrape_failed:
    about: Prometheus can scrape no node of one component.
    symptom: missing
    direction: failed
    opens_incident: true
    when: [{signal: component_scrape_up, below: 1, hold: 2}]
  source_silent:
    about: Logs have stopped for half an hour, or TopSQL for ten minutes.
    symptom: missing
    fact: source_silent
  tool_trouble:
    about: A collection failed, was partial or was empty. The id is `tool_<tool>_<outcome>[_<code>]`, such as `tool_loki_partial_404`.
    symptom: missing
    fact: tool_trouble
    opens_incident: true
  clock_skew:
    about: Input is steadily dated after its arrival.
    symptom: skew
    fact: clock_ahead
    opens_incident: true
  metadata_conflict:
    about: One instance name is used for two components, as when two clusters share an id.
    symptom: error
    fact: name_conflict
    opens_incident: true
  log_new_error_template:
    about: A node logs an error of a kind not seen before.
    symptom: error
    when: [{signal: new_error_lines, above: 0, hold: 1}]
  log_error_surge:
    about: A node logs many more unknown errors than usual.
    symptom: error
    when:
      - {signal: unknown_error_lines, compare: history, floor: 30, ratio: 5, hold: 1}
      - {signal: unknown_error_lines, above: 300, hold: 1}
