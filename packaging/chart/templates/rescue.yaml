{{- if .Values.rescue.args }}
{{- if include "ticketd.connected" . }}
{{- fail "rescue is only for `helm template --show-only templates/rescue.yaml`: as a part of the release, a rollback would run it again" }}
{{- end }}
{{- $name := include "ticketd.name" . }}
{{- $node := printf "%s-%d" $name (int .Values.rescue.ordinal) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data-{{ $node }}
  {{- include "ticketd.metadata" . | nindent 2 }}
spec:
  {{- include "ticketd.claim" . | nindent 2 }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}-rescue
  namespace: {{ toJson .Release.Namespace }}
  annotations: {{ toJson .Values.podAnnotations }}
spec:
  {{- include "ticketd.pod" . | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: ticketd
      {{- include "ticketd.container" . | nindent 6 }}
      args:
        {{- range .Values.rescue.args }}
        - {{ include "ticketd.text" . }}
        {{- end }}
      # A backup comes through `kubectl attach -i`.
      stdin: true
      stdinOnce: true
      env:
        - {name: TICKETD_NAME, value: {{ $node }}}
        - {name: TICKETD_DATA_DIR, value: /var/lib/ticketd/data}
      volumeMounts:
        - {name: data, mountPath: /var/lib/ticketd}
        {{- if .Values.archive.claim }}
        - {name: archive, mountPath: /var/lib/ticketd-archive}
        {{- end }}
  volumes:
    {{- with .Values.archive.claim }}
    - name: archive
      persistentVolumeClaim: {claimName: {{ toJson . }}}
    {{- end }}
    - name: data
      persistentVolumeClaim: {claimName: data-{{ $node }}}
{{- end }}
