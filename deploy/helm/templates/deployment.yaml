{{- $onKafka := eq .Values.mode "kafka" }}
{{- $scheme := .Values.access.tlsSecretName | empty | ternary "HTTP" "HTTPS" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sigtag.metadata" . | nindent 2 }}
spec:
  {{- if $onKafka }}
  replicas: {{ .Values.kafka.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  {{- else }}
  replicas: 1
  # The new pod could not take the state folder's lock while the old one runs.
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels:
      {{- include "sigtag.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "sigtag.selector" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "sigtag.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "sigtag.name" . }}
      automountServiceAccountToken: false
      # A Service called sigtag would add variables that begin like our settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sigtag
          image: {{ printf "%s:%s" (required "image.repository: build deploy/Dockerfile, push it, and name it here" .Values.image.repository) (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, --config, /etc/sigtag/config/sigtag.yaml]
          env: {{ toJson .Values.env }}
          {{- if and $onKafka (eq .Values.s3.credentials "environment") }}
          envFrom:
            - secretRef: {name: {{ required "s3.credentials environment needs s3.secretName" .Values.s3.secretName | quote }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 7411}
            - {name: postgresql, containerPort: 7432}
          # It answers nothing until it has read its checkpoint and the journal after it.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/sigtag/config, readOnly: true}
            - {name: data, mountPath: /var/lib/sigtag}
            {{- if .Values.access.tokens }}
            - {name: tokens, mountPath: /etc/sigtag/tokens, readOnly: true}
            {{- end }}
            {{- if .Values.access.tlsSecretName }}
            - {name: tls, mountPath: /etc/sigtag/tls, readOnly: true}
            {{- end }}
            {{- range $index, $name := .Values.secrets }}
            - {name: secret-{{ $index }}, mountPath: /etc/sigtag/secrets/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "sigtag.name" . }}}
        - name: data
          {{- if $onKafka }}
          emptyDir: {sizeLimit: 64Mi}
          {{- else }}
          persistentVolumeClaim: {claimName: {{ .Values.volume.existingClaim | default (include "sigtag.name" .) | quote }}}
          {{- end }}
        {{- if .Values.access.tokens }}
        - name: tokens
          secret: {secretName: {{ .Values.access.secretName | quote }}, defaultMode: 0440}
        {{- end }}
        {{- with .Values.access.tlsSecretName }}
        - name: tls
          secret: {secretName: {{ quote . }}, defaultMode: 0440}
        {{- end }}
        {{- range $index, $name := .Values.secrets }}
        - name: secret-{{ $index }}
          secret: {secretName: {{ quote $name }}, defaultMode: 0440}
        {{- end }}
      {{- if $onKafka }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "sigtag.selector" . | nindent 14 }}
      {{- end }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
