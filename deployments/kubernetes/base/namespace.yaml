apiVersion: v1
kind: Namespace
metadata:
  name: fetchpoint
---
# NATS and Redis have no passwords here, so only this namespace may reach them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: servers
spec:
  podSelector:
    matchExpressions: [{key: app, operator: In, values: [nats, redis]}]
  ingress:
    - from: [{podSelector: {}}]
