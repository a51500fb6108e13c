{{- if .Values.prometheusRule.enabled }}
{{- $values := .Values.prometheusRule }}
{{- /* The operator names a job after its Service. */}}
{{- $scope := printf `namespace=%q, job=%q` .Release.Namespace (include "ngram-worker.fullname" .) }}
{{- $file := .Files.Get "monitoring/alerts.yaml" | replace `job=~".+"` $scope | fromYaml }}
{{- $names := list }}
{{- range $group := $file.groups }}
{{- $kept := list }}
{{- range $rule := $group.rules }}
{{- $names = append $names $rule.alert }}
{{- $change := get $values.alerts $rule.alert | default dict }}
{{- if hasKey $change "threshold" }}
{{- $_ := set $rule "expr" (regexReplaceAll `[0-9.]+\s*$` $rule.expr (toJson $change.threshold)) }}
{{- end }}
{{- with $change.for }}{{ $_ := set $rule "for" . }}{{ end }}
{{- with $change.severity }}{{ $_ := set $rule.labels "severity" . }}{{ end }}
{{- with $values.runbookUrl }}{{ $_ := set $rule.annotations "runbook_url" (printf "%s#%s" . (lower $rule.alert)) }}{{ end }}
{{- if dig "enabled" true $change }}{{ $kept = append $kept $rule }}{{ end }}
{{- end }}
{{- $_ := set $group "rules" $kept }}
{{- end }}
{{- range $name, $_ := $values.alerts }}
{{- if not (has $name $names) }}
{{- fail (printf "prometheusRule.alerts: there is no alert %s among %s" $name (join ", " $names)) }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "ngram-worker.metadata" (dict "root" . "labels" $values.labels) | nindent 2 }}
spec:
  {{- toYaml $file | nindent 2 }}
{{- end }}
