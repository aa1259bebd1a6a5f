{{- if .Values.networkPolicy.enabled }}
{{- /* Replicas forward requests to a cluster's owner. */}}
{{- $replicas := dict "podSelector" (dict "matchLabels" (include "sigtag.selector" . | fromYaml)) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "sigtag.metadata" . | nindent 2 }}
spec:
  podSelector: {{ toJson $replicas.podSelector }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
    - from: {{ prepend .Values.networkPolicy.from $replicas | toJson }}
      ports: [{port: http}, {port: postgresql}]
  {{- with .Values.networkPolicy.egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to: [{{ toJson $replicas }}]
      ports: [{port: http}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
