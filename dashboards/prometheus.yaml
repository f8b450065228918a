# Scrapes the collector that runs collector-config/metrics.yaml.

global:
  scrape_interval: 15s
  evaluation_interval: 1m

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: otel-replay
    static_configs:
      - targets: ["collector:8889"]
