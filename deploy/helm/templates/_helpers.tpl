{{- define "sigtag.name" -}}
{{- contains "sigtag" .Release.Name | ternary .Release.Name (printf "%s-sigtag" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "sigtag.selector" -}}
app.kubernetes.io/name: sigtag
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "sigtag.metadata" -}}
name: {{ include "sigtag.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "sigtag.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The configuration file. It names secrets by path and holds none. */}}
{{- define "sigtag.config" -}}
{{- $config := deepCopy .Values.config }}
{{- range list "listen" "sql_listen" "advertise" "state" "brokers" "kafka" "s3" "tokens" "tls" "allow_unauthenticated" }}
  {{- if hasKey $config . }}{{ fail (printf "config.%s is set by the chart: see values.yaml" .) }}{{ end }}
{{- end }}
{{- $_ := set $config "listen" "0.0.0.0:7411" }}
{{- $_ := set $config "sql_listen" "0.0.0.0:7432" }}

{{- $tokens := list }}
{{- range .Values.access.tokens }}
  {{- $tokens = append $tokens (set (deepCopy .) "secret" (dict "file" (printf "/etc/sigtag/tokens/%s" .name))) }}
{{- end }}
{{- if $tokens }}
  {{- $_ = set $config "tokens" $tokens }}
{{- else if .Values.access.allowUnauthenticated }}
  {{- $_ = set $config "allow_unauthenticated" true }}
{{- else }}
  {{- fail "give access.tokens, or set access.allowUnauthenticated" }}
{{- end }}
{{- if .Values.access.tlsSecretName }}
  {{- $_ = set $config "tls" (dict "certificate" "/etc/sigtag/tls/tls.crt" "key" "/etc/sigtag/tls/tls.key") }}
{{- end }}

{{- if eq .Values.mode "kafka" }}
  {{- $_ = set $config "brokers" (required "mode kafka needs kafka.brokers" .Values.kafka.brokers) }}
  {{- $_ = set $config "kafka" .Values.kafka.properties }}
  {{- $_ = set $config "state" (required "mode kafka needs s3.url" .Values.s3.url) }}
  {{- $s3 := dict }}
  {{- range $key, $value := pick .Values.s3 "endpoint" "region" "credentials" }}
    {{- if $value }}{{ $_ = set $s3 $key $value }}{{ end }}
  {{- end }}
  {{- $_ = set $config "s3" $s3 }}
{{- else if or .Values.kafka.brokers .Values.s3.url }}
  {{- fail "kafka.brokers and s3.url need mode: kafka" }}
{{- else }}
  {{- $_ = set $config "state" "/var/lib/sigtag/state" }}
{{- end }}
{{- toPrettyJson $config }}
{{- end }}
