{{- if .Values.dashboard.enabled }}
{{- $name := printf "%s-dashboard" (include "ngram-worker.fullname" .) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "ngram-worker.metadata" (merge (dict "root" . "name" $name) .Values.dashboard) | nindent 2 }}
data:
  ngram-worker.json: |
    {{- .Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
