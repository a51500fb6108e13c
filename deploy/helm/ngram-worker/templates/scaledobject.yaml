{{- if .Values.keda.enabled }}
{{- $keda := .Values.keda }}
{{- $kafka := .Values.config.kafka | default dict }}
{{- $input := .Values.config.input | default dict }}
{{- $tls := $kafka.tls | default dict }}
{{- if and (or $kafka.sasl (and $tls (dig "enabled" true $tls))) (not $keda.authenticationRef) }}
{{- fail "the brokers need TLS or SASL, so set keda.authenticationRef to a TriggerAuthentication" }}
{{- end }}
{{- if gt (int $keda.minReplicas) (int $keda.maxReplicas) }}
{{- fail "keda.minReplicas is above keda.maxReplicas" }}
{{- end }}
{{- /* With no topic named, KEDA takes all on which the group has offsets. */}}
{{- $topics := list "" }}
{{- if and $input.topics (not $input.pattern) }}
{{- $topics = join "," $input.topics | nospace | splitList "," }}
{{- end }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "ngram-worker.metadata" (dict "root" .) | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ include "ngram-worker.fullname" . | quote }}
  minReplicaCount: {{ $keda.minReplicas }}
  maxReplicaCount: {{ $keda.maxReplicas }}
  triggers:
    {{- range $topics }}
    - type: kafka
      metadata:
        bootstrapServers: {{ required "KEDA needs config.kafka.bootstrap_servers" $kafka.bootstrap_servers | join "," | nospace | quote }}
        consumerGroup: {{ required "KEDA needs config.kafka.group_id" $kafka.group_id | quote }}
        {{- with . }}
        topic: {{ quote . }}
        {{- end }}
        lagThreshold: {{ int $keda.lagThreshold | quote }}
        offsetResetPolicy: earliest
      {{- with $keda.authenticationRef }}
      authenticationRef:
        name: {{ quote . }}
      {{- end }}
    {{- end }}
{{- end }}
