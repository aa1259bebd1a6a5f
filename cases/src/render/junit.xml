<?xml version="1.0" encoding="UTF-8"?>
{% set count = results.summary %}
{% set is_empty = 0 if results.cases else 1 %}
{% set totals %}tests="{{ results.cases | length + is_empty }}" failures="{{ count.failed }}" errors="{{ count.error + is_empty }}" skipped="{{ count.not_judged }}"{% endset %}
<testsuites name="sigtag eval" {{ totals }}>
  <testsuite name="{{ results.suite or 'all' }}" {{ totals }} time="{{ results.cases | map(attribute='seconds') | sum | round(3) }}">
    {% for case in results.cases %}
    <testcase classname="sigtag.eval" name="{{ case.id }}" time="{{ case.seconds }}">
      {% if case.outcome == "error" %}
      <error message="the case could not be run">{{ case.error }}</error>
      {% elif case.outcome == "failed" %}
      <failure type="{{ case.first_failed_layer }}" message="failed at {{ case.first_failed_layer }}">
        {% for check in case.checks if check.outcome == "failed" %}
{{ check.layer }}, expected: {{ check.expected }}
{{ check.found }}
        {% endfor %}
      </failure>
      {% elif case.outcome == "not_judged" %}
      <skipped message="not judged: {{ case.checks | selectattr('outcome', 'eq', 'not_judged') | map(attribute='expected') | join('; ') }}"/>
      {% endif %}
      <system-out>{% for layer in layers %}{{ layer }}: {{ case.layers[layer] }}{{ "; " if not loop.last else "" }}{% endfor %}</system-out>
    </testcase>
    {% else %}
    <testcase classname="sigtag.eval" name="suite"><error message="the suite has no case"/></testcase>
    {% endfor %}
  </testsuite>
</testsuites>
