apiVersion: v1
kind: Service
metadata:
  name: {{ include "ticketd.name" . }}
  {{- include "ticketd.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "ticketd.selector" . | nindent 4 }}
  ports:
    - {name: api, port: 7400, targetPort: api}
    {{- if .Values.redis.enabled }}
    - {name: redis, port: 7403, targetPort: redis}
    {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "ticketd.name" . }}-peers
  {{- include "ticketd.metadata" . | nindent 2 }}
    app.kubernetes.io/component: peers
spec:
  clusterIP: None
  # Pods must find each other before any can be ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "ticketd.selector" . | nindent 4 }}
  ports:
    - {name: api, port: 7400, targetPort: api}
    - {name: raft, port: 7401, targetPort: raft}
    - {name: gossip, port: 7402, targetPort: gossip}
    - {name: gossip-udp, port: 7402, targetPort: gossip-udp, protocol: UDP}
