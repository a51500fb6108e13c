{{- include "ngram-worker.validate" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "ngram-worker.metadata" (dict "root" .) | nindent 2 }}
data:
  config.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
