apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "sigtag.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "sigtag.selector" . | nindent 6 }}
