{{/* The name of the StatefulSet, and the start of every other. Volumes are found by it, so it must never change. */}}
{{- define "ticketd.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-ticketd") (contains "ticketd" .Release.Name) -}}
{{- if not (regexMatch "^[a-z][a-z0-9-]{0,39}$" $name) -}}
{{- fail (printf "objects would be named %q; choose a release name that makes this 40 characters at most, with a letter first and no dot" $name) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{- define "ticketd.selector" -}}
app.kubernetes.io/name: ticketd
app.kubernetes.io/instance: {{ .Release.Name | toJson }}
{{- end -}}

{{/* The namespace and labels of an object. */}}
{{- define "ticketd.metadata" -}}
namespace: {{ .Release.Namespace | toJson }}
labels:
  {{- include "ticketd.selector" . | nindent 2 }}
{{- end -}}

{{/* The DNS name of the Service for clients. */}}
{{- define "ticketd.host" -}}
{{ include "ticketd.name" . }}.{{ .Release.Namespace }}.svc
{{- end -}}

{{/* The DNS name of all pods, under which each has its own. */}}
{{- define "ticketd.peers" -}}
{{ include "ticketd.name" . }}-peers.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end -}}

{{- define "ticketd.secret" -}}
{{ .Values.existingSecret | default (print (include "ticketd.name" .) "-keys") | toJson }}
{{- end -}}

{{- define "ticketd.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (print (include "ticketd.name" .) "-tls") | toJson }}
{{- end -}}

{{/* Not empty if Helm can read the cluster, which `helm template` cannot. */}}
{{- define "ticketd.connected" -}}
{{ if lookup "v1" "ConfigMap" .Release.Namespace "" }}yes{{ end }}
{{- end -}}

{{/* A value as a container's argument or variable, in which Kubernetes would expand $(NAME). */}}
{{- define "ticketd.text" -}}
{{ ternary . (toJson .) (kindIs "string" .) | replace "$" "$$" | toJson }}
{{- end -}}

{{/* What the nodes' pods and the rescue pod have in common. */}}
{{- define "ticketd.pod" -}}
serviceAccountName: {{ include "ticketd.name" . }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ toJson . }}
  {{- end }}
{{- end }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ toJson . }}
{{- end }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- end -}}

{{- define "ticketd.container" -}}
image: {{ required "set image to the one that `make image` built, where your cluster can pull it" .Values.image | toJson }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
resources: {{ toJson .Values.resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
{{- with .Values.archive.credentialsSecret }}
envFrom:
  - secretRef: {name: {{ toJson . }}}
{{- end }}
{{- end -}}

{{- define "ticketd.claim" -}}
accessModes: [ReadWriteOnce]
{{- with .Values.storage.className }}
storageClassName: {{ toJson . }}
{{- end }}
resources:
  requests: {storage: {{ toJson .Values.storage.size }}}
{{- end -}}
