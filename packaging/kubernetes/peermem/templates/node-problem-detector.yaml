{{- if .Values.nodeProblemDetector.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-node-problem-detector
  labels: {{- include "peermem.labels" . | nindent 4 }}
data:
  peermem.json: {{ .Files.Get "files/peermem.json" | replace "MAX_AGE" (include "peermem.maxAgeMinutes" .) | quote }}
  read-status: {{ .Files.Get "files/read-status" | quote }}
{{- end }}
