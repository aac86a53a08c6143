rule_files: [rules.yml]
tests:
  - name: a huge backlog on one slow site raises nothing
    interval: 1m
    input_series:
      - {series: 'fetchpoint_build_info{fleet="f"}', values: 1+0x60}
      - {series: 'fetchpoint_nats_up{fleet="f"}', values: 1+0x60}
      - {series: 'fetchpoint_redis_up{fleet="f"}', values: 1+0x60}
      - {series: 'fetchpoint_barred{fleet="f"}', values: 0+0x60}
      - {series: 'fetchpoint_memory_short{fleet="f"}', values: 0+0x60}
      - {series: 'fetchpoint_fetches{fleet="f"}', values: 1+0x60}
      - {series: 'fetchpoint_fleet_tasks{fleet="f",downloader="http"}', values: 1000000-60x60}
      - {series: 'fetchpoint_fleet_tasks{fleet="f",downloader="other"}', values: 0+0x60}
      - {series: 'fetchpoint_fleet_due_sites{fleet="f",downloader="http"}', values: 1+0x60}
      - {series: 'fetchpoint_results_total{fleet="f",outcome="ok"}', values: 0+55x60}
      - {series: 'fetchpoint_results_total{fleet="f",outcome="failed"}', values: 0+5x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 50m, exp_samples: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'fetchpoint_nats_up{fleet="a"}', values: 0+0x60}
      - {series: 'fetchpoint_redis_up{fleet="b"}', values: 0+0x60}
      - {series: 'fetchpoint_barred{fleet="c"}', values: 1+0x60}
      - {series: 'fetchpoint_fleet_due_sites{fleet="d",downloader="http"}', values: 0+0x60}
      - {series: 'fetchpoint_fetches{fleet="d"}', values: 9+0x60}
      - {series: 'fetchpoint_results_total{fleet="d",outcome="ok"}', values: 7+0x60}
      - {series: 'fetchpoint_fleet_due_sites{fleet="e",downloader="http"}', values: 500+0x60}
      - {series: 'fetchpoint_fleet_tasks{fleet="f",downloader="other"}', values: 3+0x60}
      - {series: 'fetchpoint_results_total{fleet="g",outcome="ok"}', values: 0+60x60}
      - {series: 'fetchpoint_results_total{fleet="g",outcome="failed"}', values: 0+40x60}
      - {series: 'fetchpoint_memory_short{fleet="h"}', values: 1+0x60}
    promql_expr_test:
      - expr: count by (alertname, fleet) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {value: 1, labels: '{alertname="FetchpointNoWorkers"}'}
          - {value: 1, labels: '{alertname="FetchpointNATSUnreachable",fleet="a"}'}
          - {value: 1, labels: '{alertname="FetchpointRedisUnreachable",fleet="b"}'}
          - {value: 1, labels: '{alertname="FetchpointWrongRedis",fleet="c"}'}
          - {value: 1, labels: '{alertname="FetchpointStalled",fleet="d"}'}
          - {value: 1, labels: '{alertname="FetchpointFallingBehind",fleet="e"}'}
          - {value: 1, labels: '{alertname="FetchpointMissingDownloader",fleet="f"}'}
          - {value: 1, labels: '{alertname="FetchpointManyFailures",fleet="g"}'}
          - {value: 1, labels: '{alertname="FetchpointMemoryShort",fleet="h"}'}
