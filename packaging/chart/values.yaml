# docs/kubernetes.md explains these.

# The image that `make image` built, where your cluster can pull it. Required.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: [] # names of Secrets

# Required to install: today's date, as YYYY-MM-DD, for a cluster that has never issued an ID, and
# otherwise "never". The first pod founds the cluster once, and only on that day. It is safe to leave in place.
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

archive:
  # s3://BUCKET/PREFIX[?endpoint=URL]
  url: ""
  # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Without it, the pod's role is used.
  credentialsSecret: ""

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

# Only for `helm template`: a pod that runs `ticketd ARGS` on the volume of a stopped node.
rescue:
  args: []
  ordinal: 0
