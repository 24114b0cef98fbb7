global:
  scrape_interval: 5s # Grafana's data source repeats this, as timeInterval.
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The dashboards and alerts expect this job name and the pipeline label.
  - job_name: driftmill
    dns_sd_configs:
      # Compose answers a service's name with the address of each of its containers.
      - names: [worker]
        type: A
        port: 9464
        refresh_interval: 10s
    relabel_configs:
      - target_label: pipeline
        replacement: driftmill
