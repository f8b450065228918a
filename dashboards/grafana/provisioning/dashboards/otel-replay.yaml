apiVersion: 1

providers:
  - name: otel-replay
    type: file
    options:
      path: /var/lib/grafana/dashboards
