# Every worker reports the whole fleet's gauges, so take their max and never their sum.
groups:
  - name: fetchpoint
    rules:
      - alert: FetchpointNoWorkers
        expr: absent(fetchpoint_build_info)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: No worker is being scraped.}
      - alert: FetchpointNATSUnreachable
        expr: fetchpoint_nats_up == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: A worker cannot reach NATS.}
      - alert: FetchpointRedisUnreachable
        expr: fetchpoint_redis_up == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: A worker cannot reach Redis.}
      - alert: FetchpointWrongRedis
        expr: fetchpoint_barred == 1
        for: 2m
        labels: {severity: critical}
        annotations: {summary: A worker uses another Redis than the rest.}
      - alert: FetchpointStalled
        expr: >-
          max by (fleet) (fetchpoint_fleet_due_sites{downloader!="other"} or fetchpoint_fetches) > 0
          and sum by (fleet) (rate(fetchpoint_results_total[5m])) == 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: There is work to do and no result is stored.}
      - alert: FetchpointFallingBehind
        expr: max by (fleet, downloader) (fetchpoint_fleet_due_sites{downloader!="other"}) > 100
        for: 30m
        labels: {severity: warning}
        annotations: {summary: Sites are waiting for a worker.}
      - alert: FetchpointMissingDownloader
        expr: max by (fleet) (fetchpoint_fleet_tasks{downloader="other"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Tasks need a downloader that no worker has.}
      - alert: FetchpointManyFailures
        expr: >-
          sum by (fleet) (rate(fetchpoint_results_total{outcome="failed"}[10m]))
          / (sum by (fleet) (rate(fetchpoint_results_total[10m])) > 0.1) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Over a quarter of the results are failures.}
      - alert: FetchpointMemoryShort
        expr: avg_over_time(fetchpoint_memory_short[10m]) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: A worker takes less work for lack of memory.}
