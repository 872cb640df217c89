{{- $name := include "ticketd.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  {{- include "ticketd.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccountAnnotations }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  {{- include "ticketd.metadata" . | nindent 2 }}
rules:
  # To remove members when the StatefulSet shrinks.
  - {apiGroups: [apps], resources: [statefulsets/scale], resourceNames: [{{ $name }}], verbs: [get]}
  # To found the cluster only once. Kubernetes cannot limit a creation to one name.
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}-founded], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  {{- include "ticketd.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ toJson .Release.Namespace }}}
