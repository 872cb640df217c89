{{- if (.Values.feeder).shards }}
{{- $name := print (include "ticketd.name" .) "-feeder" }}
{{- $secret := required "set feeder.secret to a Secret with the keys \"token\" and \"pgpass\"" .Values.feeder.secret }}
{{- /* A name of their own keeps these pods out of the nodes' Services and disruption budget. */}}
{{- $selector := dict "app.kubernetes.io/name" "ticketd-feeder" "app.kubernetes.io/instance" .Release.Name }}
{{- $monitored := merge (dict) $selector .Values.monitoring.labels }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ toJson $selector }}
spec:
  replicas: {{ int .Values.feeder.replicas }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ toJson $selector }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- /* The nodes' account may have a role that can write the archive. */}}
      {{- include "ticketd.pod" . | fromYaml | merge (dict "serviceAccountName" "default") | toYaml | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: feeder
          {{- omit (include "ticketd.container" . | fromYaml) "envFrom" "resources" | toYaml | nindent 10 }}
          resources: {{ toJson .Values.feeder.resources }}
          args:
            - postgres
            - feed
            - --metrics-addr=:7404
            - {{ include "ticketd.text" (print "--reserve=" .Values.feeder.reserve) }}
            - --
            {{- range .Values.feeder.shards }}
            - {{ include "ticketd.text" . }}
            {{- end }}
          env:
            - name: TICKETD_ADDR
              value: {{ ternary "https" "http" .Values.tls.enabled }}://{{ include "ticketd.host" . }}:7400
            - name: TICKETD_TOKEN
              valueFrom: {secretKeyRef: {name: {{ toJson $secret }}, key: token}}
            - {name: PGPASSFILE, value: /etc/ticketd/feeder/pgpass}
            {{- if .Values.tls.enabled }}
            - {name: TICKETD_CA_CERT, value: /etc/ticketd/tls/ca.crt}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 7404}
          volumeMounts:
            - {name: feeder, mountPath: /etc/ticketd/feeder, readOnly: true}
            {{- if .Values.tls.enabled }}
            - {name: tls, mountPath: /etc/ticketd/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: feeder
          secret: {secretName: {{ toJson $secret }}, defaultMode: 288} # 0440
        {{- if .Values.tls.enabled }}
        - name: tls
          secret: {secretName: {{ include "ticketd.tlsSecret" . }}, items: [{key: ca.crt, path: ca.crt}]}
        {{- end }}

{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ toJson $monitored }}
spec:
  selector:
    matchLabels: {{ toJson $selector }}
  podMetricsEndpoints:
    - port: metrics
{{- end }}

{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ toJson $monitored }}
spec:
  {{- .Files.Get "files/feeder_alerts.yml" | nindent 2 }}
{{- end }}
{{- end }}
