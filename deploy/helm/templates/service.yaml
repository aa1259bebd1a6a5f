apiVersion: v1
kind: Service
metadata:
  {{- include "sigtag.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "sigtag.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 7411, targetPort: http}
    - {name: postgresql, port: 7432, targetPort: postgresql}
