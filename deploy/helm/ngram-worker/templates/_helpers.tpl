{{- define "ngram-worker.name" -}}
{{- default .Chart.Name .Values.nameOverride | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "ngram-worker.fullname" -}}
{{- $name := include "ngram-worker.name" . }}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- default $joined .Values.fullnameOverride | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "ngram-worker.selectorLabels" -}}
app.kubernetes.io/name: {{ include "ngram-worker.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "ngram-worker.labels" -}}
{{ include "ngram-worker.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* An object's metadata. Takes the root as `root`, and optionally `name`, `labels` and `annotations`. */}}
{{- define "ngram-worker.metadata" -}}
name: {{ .name | default (include "ngram-worker.fullname" .root) | quote }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- merge (include "ngram-worker.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 2 }}
{{- with .annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "ngram-worker.serviceAccountName" -}}
{{- $default := .Values.serviceAccount.create | ternary (include "ngram-worker.fullname" .) "default" }}
{{- default $default .Values.serviceAccount.name }}
{{- end }}

{{- define "ngram-worker.image" -}}
{{- with .Values.image }}
{{- if .digest }}{{ .repository }}@{{ .digest }}
{{- else }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}
{{- end }}
{{- end }}
{{- end }}

{{/* A setting by its dotted path, as JSON; empty if it is not set. Takes the root and the path. */}}
{{- define "ngram-worker.setting" -}}
{{- $value := (first .).Values.config }}
{{- range splitList "." (last .) }}
{{- $value = get ($value | default dict) . }}
{{- end }}
{{- if $value }}{{ toJson $value }}{{ end }}
{{- end }}

{{/* Mistakes that would otherwise show only as a crashing pod, or as a password in a ConfigMap. */}}
{{- define "ngram-worker.validate" -}}
{{- $variables := list }}
{{- range .Values.env }}{{ $variables = append $variables .name }}{{ end }}
{{- range list "kafka.bootstrap_servers" "kafka.group_id" "input" "output.topic" "classifiers" }}
{{- $variable := printf "NGRAM_WORKER_%s" (replace "." "__" . | upper) }}
{{- if not (or (include "ngram-worker.setting" (list $ .)) $.Values.envFrom (contains $variable (join " " $variables))) }}
{{- required (printf "config.%s is required; values.yaml has an example" .) "" }}
{{- end }}
{{- end }}

{{- range list "kafka.sasl.password" "kafka.sasl.client_secret" "kafka.tls.key_password" "input.registry.password" }}
{{- if include "ngram-worker.setting" (list $ .) }}
{{- fail (printf "config.%s would be stored in a ConfigMap; list a Secret under secrets and set %s_file" . .) }}
{{- end }}
{{- end }}

{{- if include "ngram-worker.setting" (list . "kafka.replica_id") }}
{{- fail "remove config.kafka.replica_id: the chart gives each pod its own" }}
{{- end }}

{{- $config := toJson .Values.config }}
{{- $mounted := "" }}
{{- range .Values.extraVolumeMounts }}{{ $mounted = printf "%s %s/" $mounted (trimSuffix "/" .mountPath) }}{{ end }}
{{- range regexFindAll `"/secrets/[^/"]+` $config -1 }}
{{- if not (or (has (base .) $.Values.secrets) (contains " /secrets/" $mounted)) }}
{{- fail (printf "config reads %s, so add %s to secrets" (trimPrefix `"` .) (base .)) }}
{{- end }}
{{- end }}
{{- if and (contains `"model":"/models/` $config) (not (or .Values.models (contains " /models/" $mounted))) }}
{{- fail "config reads a model in /models, so set models to the volume that holds it" }}
{{- end }}
{{- end }}
