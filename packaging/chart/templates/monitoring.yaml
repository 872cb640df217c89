{{- $name := include "ticketd.name" . }}
{{- $labels := merge (include "ticketd.selector" . | fromYaml) .Values.monitoring.labels }}

{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels:
      {{- include "ticketd.selector" . | nindent 6 }}
      app.kubernetes.io/component: peers
  endpoints:
    - port: api
      authorization:
        credentials:
          name: {{ required "set monitoring.tokenSecret to a Secret whose key \"token\" has a token of the role monitor" .Values.monitoring.tokenSecret | toJson }}
          key: token
      {{- if .Values.tls.enabled }}
      scheme: https
      tlsConfig:
        serverName: {{ include "ticketd.host" . }}
        ca:
          secret: {name: {{ include "ticketd.tlsSecret" . }}, key: ca.crt}
      {{- end }}
      # The rules and the dashboard take each job for one cluster.
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ print .Release.Namespace "/" $name | toJson }}}
{{- end }}

{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ toJson $labels }}
spec:
  {{- .Files.Get "files/alerts.yml" | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ merge (dict) $labels (dict "grafana_dashboard" "1") | toJson }}
data:
  ticketd.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
