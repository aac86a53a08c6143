# Needs KEDA, and a Prometheus that scrapes the workers.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: {name: worker}
  minReplicaCount: 1 # the signal comes from a worker
  maxReplicaCount: 20
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        # Sites that are due, plus tokens held. One slow site counts as one, however long its backlog.
        query: >-
          sum(max by (downloader) (avg_over_time(fetchpoint_fleet_due_sites{fleet="fetchpoint",downloader=~"http|script"}[1m])))
          + max(avg_over_time(fetchpoint_fleet_tokens{fleet="fetchpoint"}[1m]))
        threshold: "200" # for each worker
        ignoreNullValues: "false" # no answer is not no work
