global:
  scrape_interval: 5s
  evaluation_interval: 30s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: ngram-worker
    # Compose answers for the service's name with the address of each replica.
    dns_sd_configs:
      - {names: [worker], type: A, port: 9464, refresh_interval: 5s}
