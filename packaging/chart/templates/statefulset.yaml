{{- $name := include "ticketd.name" . }}
{{- $peers := include "ticketd.peers" . }}
{{- $scheme := ternary "HTTPS" "HTTP" .Values.tls.enabled }}
{{- $archive := .Values.archive }}
{{- if gt (len (compact (list $archive.url $archive.claim $archive.none))) 1 }}
{{- fail "set only one of archive.url, archive.claim and archive.none" }}
{{- end }}
{{- if and .Release.IsInstall (not .Values.rescue.args) (not $archive.url) (not $archive.claim) (ne .Values.foundOn "never") }}
{{- if not $archive.none }}
{{- fail "set archive.url to an S3 bucket, or archive.claim to a volume that all pods share; or archive.none=true to do without an archive" }}
{{- else if not .Values.foundOn }}
{{- fail "without an archive, set foundOn: to today's date, as YYYY-MM-DD, for a cluster that has never issued an ID; to never, to reinstall or restore one" }}
{{- end }}
{{- end }}

{{- /* The flags that the chart sets. None depends on the number of replicas, so scaling restarts no pod. */}}
{{- $flags := dict
  "statefulset" $name
  "found-on" .Values.foundOn
  "cluster-name" (print $name "." .Release.Namespace | trunc 63)
  "join" (print $peers ":7402")
  "data-dir" "/var/lib/ticketd/data"
  "http-addr" ":7400"
  "raft-addr" ":7401"
  "gossip-addr" ":7402"
  "resp-addr" (ternary ":7403" "" .Values.redis.enabled)
  "drain-delay" (printf "%ds" (int .Values.drainDelaySeconds))
  "archive" (ternary "/var/lib/ticketd-archive" $archive.url (not (empty $archive.claim)))
  "no-archive" (ternary "true" "" (not (empty $archive.none)))
  "cluster-key-file" "/etc/ticketd/keys/cluster.key"
  "admin-token-file" "/etc/ticketd/keys/admin.token"
  "plaintext" (ternary "" "true" .Values.tls.enabled)
  "tls-cert" (ternary "/etc/ticketd/tls/tls.crt" "" .Values.tls.enabled)
  "tls-key" (ternary "/etc/ticketd/tls/tls.key" "" .Values.tls.enabled)
  "ca-cert" (ternary "/etc/ticketd/tls/ca.crt" "" .Values.tls.enabled) }}
{{- range $flag, $value := .Values.settings }}
{{- if or (hasKey $flags $flag) (has $flag (list "name" "advertise" "addr" "zone" "bootstrap-expect" "insecure" "nonvoter")) }}
{{- fail (printf "settings cannot have %s, which is for the chart to decide; see values.yaml" $flag) }}
{{- end }}
{{- $_ := set $flags $flag $value }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  {{- include "ticketd.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  serviceName: {{ $name }}-peers
  # No pod is ready without a majority, so none may wait for another.
  podManagementPolicy: Parallel
  # Delete would let `kubectl scale --replicas=0` destroy the cluster.
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  selector:
    matchLabels:
      {{- include "ticketd.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "ticketd.selector" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "ticketd.pod" . | nindent 6 }}
      # Up to 30 s to leave the cluster, the drain delay, and time for the last requests.
      terminationGracePeriodSeconds: {{ add 60 .Values.drainDelaySeconds }}
      topologySpreadConstraints:
        {{- range $key, $rule := dict "topology.kubernetes.io/zone" .Values.spread.zones "kubernetes.io/hostname" .Values.spread.machines }}
        - topologyKey: {{ $key }}
          maxSkew: 1
          whenUnsatisfiable: {{ $rule }}
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels:
              {{- include "ticketd.selector" $ | nindent 14 }}
        {{- end }}
      containers:
        - name: ticketd
          {{- include "ticketd.container" . | nindent 10 }}
          args: [server]
          env:
            - name: TICKETD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: TICKETD_ZONE
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['topology.kubernetes.io/zone']"}}
            - name: TICKETD_ADVERTISE
              value: $(TICKETD_NAME).{{ $peers }}
            # This and TICKETD_CA_CERT are for commands that are run with `kubectl exec`.
            - name: TICKETD_ADDR
              value: {{ lower $scheme }}://$(TICKETD_ADVERTISE):7400
            {{- range $flag, $value := $flags }}
            {{- if toString $value }}
            - name: TICKETD_{{ $flag | upper | replace "-" "_" }}
              value: {{ include "ticketd.text" $value }}
            {{- end }}
            {{- end }}
          ports:
            - {name: api, containerPort: 7400}
            - {name: raft, containerPort: 7401}
            - {name: gossip, containerPort: 7402}
            - {name: gossip-udp, containerPort: 7402, protocol: UDP}
            {{- if .Values.redis.enabled }}
            - {name: redis, containerPort: 7403}
            {{- end }}
          # A node waits up to five minutes for its name, and then checks all of its data.
          startupProbe:
            httpGet: {path: /livez, port: api, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 450
          livenessProbe:
            httpGet: {path: /livez, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 3
          volumeMounts:
            - {name: data, mountPath: /var/lib/ticketd}
            {{- if $archive.claim }}
            - {name: archive, mountPath: /var/lib/ticketd-archive}
            {{- end }}
            - {name: keys, mountPath: /etc/ticketd/keys, readOnly: true}
            {{- if .Values.tls.enabled }}
            - {name: tls, mountPath: /etc/ticketd/tls, readOnly: true}
            {{- end }}
      volumes:
        {{- with $archive.claim }}
        - name: archive
          persistentVolumeClaim: {claimName: {{ toJson . }}}
        {{- end }}
        - name: keys
          secret: {secretName: {{ include "ticketd.secret" . }}, defaultMode: 288} # 0440
        {{- if .Values.tls.enabled }}
        - name: tls
          secret: {secretName: {{ include "ticketd.tlsSecret" . }}, defaultMode: 288}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        {{- include "ticketd.claim" . | nindent 8 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  {{- include "ticketd.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "ticketd.selector" . | nindent 6 }}
