{{- $http := .Values.config.http | default dict }}
{{- $shutdown := (.Values.config.processing | default dict).shutdown_seconds | default 25 }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ngram-worker.metadata" (dict "root" .) | nindent 2 }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ .Values.replicaCount }}
  {{- end }}
  strategy:
    rollingUpdate:
      # An old replica leaves only when its successor has caught up with the journal.
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- include "ngram-worker.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "ngram-worker.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ toYaml .Values.config | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "ngram-worker.serviceAccountName" . | quote }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add (ceil $shutdown | int) 10 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "initContainers" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "ngram-worker.selectorLabels" . | nindent 14 }}
        {{- end }}
      containers:
        - name: worker
          image: {{ include "ngram-worker.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [run, --config, /etc/ngram-worker/config.yaml]
          env:
            # For commands that are run in the pod.
            - name: NGRAM_WORKER_CONFIG
              value: /etc/ngram-worker/config.yaml
            - name: NGRAM_WORKER_HTTP__HOST
              value: {{ $http.host | default "0.0.0.0" | quote }}
            - name: NGRAM_WORKER_KAFKA__REPLICA_ID
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: NUMBA_CACHE_DIR
              value: /var/cache/ngram-worker
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: {{ $http.port | default 9464 }}
          # Shows why the worker stopped in `kubectl describe pod`.
          terminationMessagePolicy: FallbackToLogsOnError
          {{- range $key := list "envFrom" "resources" "securityContext" "startupProbe" "livenessProbe" "readinessProbe" }}
          {{- with get $.Values $key }}
          {{- dict $key . | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/ngram-worker, readOnly: true}
            - {name: cache, mountPath: /var/cache/ngram-worker}
            {{- if .Values.models }}
            - {name: models, mountPath: /models, readOnly: true}
            {{- end }}
            {{- range $number, $name := .Values.secrets }}
            - {name: secret-{{ $number }}, mountPath: /secrets/{{ $name }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "ngram-worker.fullname" . | quote }}}
        - name: cache
          emptyDir: {sizeLimit: 256Mi}
        {{- with .Values.models }}
        - name: models
          {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- range $number, $name := .Values.secrets }}
        - name: secret-{{ $number }}
          secret: {secretName: {{ quote $name }}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
