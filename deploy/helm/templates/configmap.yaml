apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "sigtag.metadata" . | nindent 2 }}
data:
  # JSON is YAML, and keeps a large number from being written with an exponent.
  sigtag.yaml: |
    {{- include "sigtag.config" . | nindent 4 }}
