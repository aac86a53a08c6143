apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fetchpoint
resources: [namespace.yaml, nats.yaml, redis.yaml, worker.yaml, serve.yaml]
images:
  - {name: fetchpoint, newName: fetchpoint, newTag: local} # the image that you built and pushed
configMapGenerator:
  - name: worker
    literals:
      - FETCHPOINT_NATS=nats://nats:4222
      - FETCHPOINT_REDIS=redis://redis:6379
      - FETCHPOINT_METRICS=0.0.0.0:9420
      - FETCHPOINT_LOG_FORMAT=json
      - FETCHPOINT_GRACE=30s
