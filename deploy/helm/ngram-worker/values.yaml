# The worker's settings, as in docs/settings.md. Changing them restarts the pods. At least:
#
# config:
#   kafka: {bootstrap_servers: "kafka:9092", group_id: ticket-tagger}
#   input: {topics: [documents]}
#   output: {topic: documents.tagged}
#   classifiers:
#     team:
#       examples:
#         billing: [I was charged twice, please refund my payment, the invoice is wrong]
#         bug: [the app crashes, an error appears on the screen, the page freezes]
config: {}

image:
  # Build the image from the project's Dockerfile, and push it where your cluster can pull it.
  repository: ngram-worker
  # The chart's appVersion if empty.
  tag: ""
  # Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Replicas beyond the number of input partitions stay idle. Ignored under KEDA.
replicaCount: 2

# Names of existing Secrets. Each is mounted at /secrets/<name>, for settings such as
# kafka.sasl.password_file and kafka.tls.ca_file.
secrets: []

# A volume source, mounted read-only at /models: for example {persistentVolumeClaim: {claimName: models}}.
models: {}

# Variables override settings: NGRAM_WORKER_KAFKA__SASL__USERNAME and so on.
env: []
envFrom: []

# See "Resources" in docs/operations.md. A CPU limit is left out, since throttling adds latency.
resources:
  requests:
    cpu: 500m
    memory: 640Mi
  limits:
    memory: 1536Mi

# Five minutes cover compiling the kernels on a slow, busy node.
startupProbe:
  httpGet: {path: /livez, port: http}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 150
# Fails when the loop stands still, never because Kafka is away.
livenessProbe:
  httpGet: {path: /livez, port: http}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 3
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 5
  timeoutSeconds: 5
  failureThreshold: 3

# These two meet the `restricted` Pod Security level.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

serviceAccount:
  create: true
  # EKS Pod Identity associates a role with this name. The release's full name if empty.
  name: ""
  # For IAM roles for service accounts: {eks.amazonaws.com/role-arn: "arn:aws:iam::ACCOUNT:role/NAME"}.
  annotations: {}

service:
  port: 9464
  annotations: {}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# The next two need the Prometheus operator.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
  # Changes by alert name, as in {NgramWorkerAbstaining: {threshold: 0.5, for: 1h, severity: info}}
  # or {NgramWorkerLabelDrift: {enabled: false}}.
  alerts: {}
  # Where you publish docs/runbook.md. Each alert then links to its entry.
  runbookUrl: ""

# A ConfigMap for Grafana's dashboard sidecar. One release in a cluster is enough.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}

# Scales on the group's lag. Needs KEDA.
keda:
  enabled: false
  minReplicas: 1
  maxReplicas: 6
  # Records of lag that one replica should carry.
  lagThreshold: 50000
  # An existing TriggerAuthentication; required when the brokers need TLS or SASL.
  authenticationRef: ""

nameOverride: ""
fullnameOverride: ""
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# If empty, replicas prefer different nodes.
topologySpreadConstraints: []
initContainers: []
extraVolumes: []
extraVolumeMounts: []
