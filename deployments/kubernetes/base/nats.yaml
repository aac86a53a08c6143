apiVersion: v1
kind: ConfigMap
metadata:
  name: nats
data:
  server.conf: |
    jetstream {
      sync_interval: always
      max_file_store: 45GB # below the volume's size
    }
---
apiVersion: v1
kind: Service
metadata:
  name: nats
spec:
  clusterIP: None
  selector: {app: nats}
  ports: [{name: client, port: 4222}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
spec:
  serviceName: nats
  selector:
    matchLabels: {app: nats}
  template:
    metadata:
      labels: {app: nats}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: nats
          image: nats:2.15.3-alpine
          command: [nats-server, -c, /etc/fetchpoint/server.conf, --store_dir, /data, --http_port, "8222"]
          env:
            - {name: GOMEMLIMIT, value: 750MiB} # its heap otherwise grows with its block cache
            - {name: GOGC, value: "300"} # below that limit, memory is cheaper than collecting
          ports: [{name: client, containerPort: 4222}, {name: monitor, containerPort: 8222}]
          startupProbe: {httpGet: {path: /healthz, port: monitor}, periodSeconds: 5, failureThreshold: 120}
          readinessProbe: {httpGet: {path: "/healthz?js-server-only=true", port: monitor}, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}, timeoutSeconds: 5, failureThreshold: 6}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, mountPath: /data}, {name: config, mountPath: /etc/fetchpoint}]
      volumes:
        - {name: config, configMap: {name: nats}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
