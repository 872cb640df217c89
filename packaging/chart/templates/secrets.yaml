{{- $name := include "ticketd.name" . }}
{{- $makeKeys := not .Values.existingSecret }}
{{- $makeCertificate := and .Values.tls.enabled (not .Values.tls.existingSecret) }}
{{- if and (or $makeKeys $makeCertificate) (not .Values.rescue.args) (not (include "ticketd.connected" .)) }}
{{- fail "Helm cannot read the cluster, so each rendering would make new secrets and lock the running pods out. Make them yourself, and set existingSecret and tls.existingSecret; or use --dry-run=server" }}
{{- end }}

{{- /*
The secrets are hooks, and are made only if they are missing. Helm does not count a hook as a part of the
release, so no upgrade, rollback or uninstall touches it, and a key that was rotated stays rotated.
*/}}
{{- if and $makeKeys (not (lookup "v1" "Secret" .Release.Namespace (print $name "-keys"))) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-keys
  {{- include "ticketd.metadata" . | nindent 2 }}
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
data:
  cluster.key: {{ randBytes 32 | sha256sum | b64enc | toJson }}
  admin.token: {{ randBytes 32 | sha256sum | b64enc | toJson }}
{{- end }}

{{- if and $makeCertificate (not (lookup "v1" "Secret" .Release.Namespace (print $name "-tls"))) }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $name }}-tls
  {{- include "ticketd.metadata" . | nindent 2 }}
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
{{- $host := include "ticketd.host" . }}
{{- $names := list $name (print $name "." .Release.Namespace) $host (print $host "." .Values.clusterDomain) (print "*." (include "ticketd.peers" .)) "localhost" }}
{{- $authority := genCA (print $name "-ca") 3650 }}
{{- $certificate := genSignedCert $name (list "127.0.0.1") (concat $names .Values.tls.extraNames) 3650 $authority }}
data:
  ca.crt: {{ b64enc $authority.Cert | toJson }}
  tls.crt: {{ b64enc $certificate.Cert | toJson }}
  tls.key: {{ b64enc $certificate.Key | toJson }}
{{- end }}
