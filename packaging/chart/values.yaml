# docs/kubernetes.md explains these.

# The image that `make image` built, where your cluster can pull it. Required.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: [] # names of Secrets

# Required to install: one of url, claim and none.
archive:
  # s3://BUCKET/PREFIX[?endpoint=URL]
  url: ""
  # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Without it, the pod's role is used.
  credentialsSecret: ""
  # Or a PersistentVolumeClaim of yours that all pods can write to (ReadWriteMany), such as one on NFS.
  claim: ""
  # Or no archive. A restore must then guess how far the cluster had come. This needs foundOn.
  none: false

# With an archive, leave it empty: the first pod founds the cluster only if the archive is empty. A date, as
# YYYY-MM-DD, lets the pod do so only on that day, and is safe to leave in place. With "never", no pod does.
foundOn: ""

# Five pods vote at most; further ones are spares.
replicas: 3

# A Secret with cluster.key and admin.token. If this is empty, Helm makes one and keeps it.
existingSecret: ""

tls:
  # Turn it off only behind a mesh that encrypts.
  enabled: true
  # A Secret with tls.crt, tls.key and ca.crt. If this is empty, Helm makes one, valid for ten years, and keeps it.
  existingSecret: ""
  # Further DNS names for the certificate that Helm makes.
  extraNames: []

redis:
  enabled: false

# How long a stopping pod goes on serving, while Services and load balancers notice.
drainDelaySeconds: 5

# Other flags of `ticketd server`, such as {log-level: debug, max-keys: 1000000}.
settings: {}

# Kubernetes lets neither change after the install.
storage:
  size: 10Gi
  className: ""

# DoNotSchedule keeps a pod waiting rather than let one zone or machine have two more than another.
# It needs the label topology.kubernetes.io/zone on the machines.
spread:
  zones: ScheduleAnyway
  machines: DoNotSchedule

resources:
  requests: {cpu: 250m, memory: 256Mi}
nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations: {}
serviceAccountAnnotations: {}
clusterDomain: cluster.local

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: false
  rules: false
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  # A Secret whose key "token" has a token of the role monitor. The ServiceMonitor needs it.
  tokenSecret: ""
  # Labels by which your Prometheus picks these objects.
  labels: {}

# Runs `ticketd postgres feed`; see docs/postgres.md.
feeder:
  # Each shard's URL, without its password. With none there is no feeder.
  shards: []
  # A Secret with "token", a token of the role issue, and "pgpass", a password file. A URL may name
  # further keys of it, such as sslrootcert=/etc/ticketd/feeder/db-ca.crt.
  secret: ""
  reserve: 24h
  replicas: 1
  resources:
    requests: {cpu: 50m, memory: 100Mi}

# Only for `helm template`: a pod that runs `ticketd ARGS` on the volume of a stopped node.
rescue:
  args: []
  ordinal: 0
