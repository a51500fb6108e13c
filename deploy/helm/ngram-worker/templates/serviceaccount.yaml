{{- if .Values.serviceAccount.create }}
{{- $name := include "ngram-worker.serviceAccountName" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "ngram-worker.metadata" (dict "root" . "name" $name "annotations" .Values.serviceAccount.annotations) | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
