apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  selector: {app: redis}
  ports: [{name: client, port: 6379}]
---
# Redis saves nothing: workers rebuild it from NATS.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: redis
spec:
  strategy: {type: Recreate} # two at once would each hand out a site's tokens
  selector:
    matchLabels: {app: redis}
  template:
    metadata:
      labels: {app: redis}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: redis
          image: redis:7.4.6-alpine
          command: [redis-server, --save, "", --maxmemory, 768mb, --maxmemory-policy, noeviction]
          ports: [{name: client, containerPort: 6379}]
          readinessProbe: {exec: {command: [redis-cli, -e, ping]}, timeoutSeconds: 5}
          livenessProbe: {tcpSocket: {port: client}, failureThreshold: 6}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
