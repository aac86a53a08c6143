# For docker-compose.yml, where a service's name resolves to all of its containers.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules.yml]
scrape_configs:
  - job_name: fetchpoint
    dns_sd_configs:
      - {names: [worker, browser-worker], type: A, port: 9420, refresh_interval: 15s}
