# The API and the console. Without the secret, each pod makes a token of its own and logs it:
#   kubectl -n fetchpoint create secret generic serve --from-literal FETCHPOINT_API_TOKEN=$(openssl rand -hex 24)
apiVersion: v1
kind: Service
metadata:
  name: serve
spec:
  selector: {app: serve}
  ports: [{name: http, port: 8420}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: serve
spec:
  selector:
    matchLabels: {app: serve}
  template:
    metadata:
      labels: {app: serve}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: serve
          image: fetchpoint
          command: [seeder, serve, --listen, "0.0.0.0:8420"]
          env:
            - {name: FETCHPOINT_NATS, value: "nats://nats:4222"}
          envFrom:
            - secretRef: {name: serve, optional: true}
          ports: [{name: http, containerPort: 8420}]
          readinessProbe: {httpGet: {path: /console.json, port: http}}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes:
        - {name: tmp, emptyDir: {}}
