apiVersion: v1
kind: Service
metadata:
  {{- include "ngram-worker.metadata" (dict "root" . "annotations" .Values.service.annotations) | nindent 2 }}
spec:
  # The Service only carries metrics, and those of a replica that is not ready matter most.
  publishNotReadyAddresses: true
  selector:
    {{- include "ngram-worker.selectorLabels" . | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.service.port }}
      targetPort: http
