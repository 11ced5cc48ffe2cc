{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name }}
  labels:
    {{- include "peermem.labels" . | nindent 4 }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
{{- $maxAge := include "peermem.maxAgeMinutes" . | mul 60 | max 900 }}
spec: {{- .Files.Get "files/alerts.yaml" | replace "> 900" (printf "> %d" $maxAge) | nindent 2 }}
{{- end }}
