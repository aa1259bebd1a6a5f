image:
  # Required: where you pushed the image that deploy/Dockerfile builds.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# `volume`: one replica, with its journal and state on a persistent volume.
# `kafka`: any number of replicas, with the journal on Kafka and the state in S3.
mode: volume

volume:
  size: 20Gi
  storageClass: ""
  # A claim of your own. The chart's claim is kept when the release is uninstalled.
  existingClaim: ""

kafka:
  brokers: ""
  # Replicas beyond the journal topic's partitions only take input and answer requests.
  replicas: 2
  # librdkafka properties. A secret is written {file: /etc/sigtag/secrets/SECRET/KEY}: see `secrets`.
  properties: {}

s3:
  # s3://bucket/prefix
  url: ""
  endpoint: ""
  region: ""
  # environment, web_identity, container or instance.
  credentials: environment
  # For `environment`: a Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  secretName: ""

access:
  # A Secret of yours with one key for each token, named like the token.
  secretName: sigtag-tokens
  tokens:
    - {name: sender, roles: [ingest]}
    - {name: reader, roles: [read]}
    - {name: operator, roles: [read, silence]}
  # With `tokens: []`, lets in whomever the NetworkPolicy does.
  allowUnauthenticated: false
  # A Secret of type kubernetes.io/tls. With it the listener takes nothing but TLS.
  tlsSecretName: ""

# Further settings of the configuration file: see docs/reference/running.md.
config: {}
# Names of Secrets, each mounted at /etc/sigtag/secrets/NAME.
secrets: []
env: []

resources:
  requests: {cpu: 500m, memory: 4Gi}
  limits: {memory: 4Gi}

service:
  type: ClusterIP
  annotations: {}

serviceAccount:
  # For S3 credentials from `web_identity`.
  annotations: {}

disruptionBudget:
  # With one replica, 0 would block every node drain.
  maxUnavailable: 1

networkPolicy:
  enabled: true
  # Who may connect, besides the replicas. The default is the pods of the release's namespace.
  from:
    - podSelector: {}
  # Egress rules, besides DNS and the replicas. Without any, egress is not limited.
  egress: []

serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # The token to scrape with. It needs the read role on all clusters.
  token: reader
  # With TLS: a name in the certificate. The Secret's ca.crt is the authority.
  serverName: ""

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
