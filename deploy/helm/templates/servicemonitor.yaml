{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- $metadata := include "sigtag.metadata" . | fromYaml }}
  {{- merge $metadata (dict "labels" .Values.serviceMonitor.labels) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "sigtag.selector" . | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ .Values.serviceMonitor.interval | quote }}
      # Keeps our `cluster` label where the target has one of its own.
      honorLabels: true
      {{- if .Values.access.tokens }}
      {{- $fits := false }}
      {{- range .Values.access.tokens }}
        {{- if and (eq .name $.Values.serviceMonitor.token) (has "read" .roles) (not .clusters) }}{{ $fits = true }}{{ end }}
      {{- end }}
      {{- if not $fits }}{{ fail "serviceMonitor.token must name a token with the read role on all clusters" }}{{ end }}
      authorization:
        credentials: {name: {{ .Values.access.secretName | quote }}, key: {{ .Values.serviceMonitor.token | quote }}}
      {{- end }}
      {{- with .Values.access.tlsSecretName }}
      scheme: https
      tlsConfig:
        serverName: {{ $.Values.serviceMonitor.serverName | default (printf "%s.%s.svc" (include "sigtag.name" $) $.Release.Namespace) | quote }}
        ca:
          secret: {name: {{ quote . }}, key: ca.crt}
      {{- end }}
{{- end }}
