# Every metric is a gauge signal of its own name, and instances are peers. No floors are set, because nothing is
# known about the units: the detector's own statistics decide.
signals:
  metric: {every_metric: true}

tags:
  "{signal}_high":
    about: The value is above its own history.
    symptom: regression
    when: [{signal: metric, compare: history, side: high}]
  "{signal}_low":
    about: The value is below its own history.
    symptom: regression
    when: [{signal: metric, compare: history, side: low}]
  "{signal}_above_peers":
    about: The value is above the other instances'.
    symptom: skew
    when: [{signal: metric, compare: peers, side: high}]
  "{signal}_below_peers":
    about: The value is below the other instances'.
    symptom: skew
    when: [{signal: metric, compare: peers, side: low}]
  "{signal}_growth":
    about: The value's low points have risen for many hours.
    symptom: regression
    when: [{signal: metric, compare: growth}]
  metrics_missing:
    about: No samples arrive.
    symptom: missing
    fact: metrics_silent
