# Collector, Jaeger, Prometheus and Grafana on one machine, published on loopback only:
#   docker compose -f collector-config/compose.yaml up
# NOT RUN by the tests, which have no Docker. They do run the configs that it mounts.

name: otel-replay

services:
  collector:
    image: otel/opentelemetry-collector-contrib:0.166.0
    command: [--config=/etc/otel-replay/production.yaml, --config=/etc/otel-replay/metrics.yaml]
    environment:
      OTLP_GRPC_LISTEN: 0.0.0.0:4317
      OTLP_HTTP_LISTEN: 0.0.0.0:4318
      METRICS_LISTEN: 0.0.0.0:8889
      JAEGER_ENDPOINT: jaeger:4317
    volumes:
      - ./production.yaml:/etc/otel-replay/production.yaml:ro
      - ./metrics.yaml:/etc/otel-replay/metrics.yaml:ro
      - collector:/var/lib/otelcol
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    depends_on:
      volume-owner: {condition: service_completed_successfully}

  jaeger:
    image: jaegertracing/jaeger:2.12.0
    command: [--config=/etc/otel-replay/jaeger.yaml]
    environment:
      OTLP_GRPC_LISTEN: 0.0.0.0:4317
      QUERY_HTTP_LISTEN: 0.0.0.0:16686
      OTEL_TRACES_SAMPLER: always_off # Jaeger would otherwise trace its own queries.
    volumes:
      - ./jaeger.yaml:/etc/otel-replay/jaeger.yaml:ro
      - jaeger:/var/lib/jaeger
    ports: ["127.0.0.1:16686:16686"]
    depends_on:
      volume-owner: {condition: service_completed_successfully}

  # A new volume belongs to root, and both images run as user 10001.
  volume-owner:
    image: busybox:1.37
    command: [chown, "10001:10001", /collector, /jaeger]
    volumes: ["collector:/collector", "jaeger:/jaeger"]

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ../dashboards/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../dashboards/alerts.yaml:/etc/prometheus/alerts.yaml:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
    volumes:
      - ../dashboards/grafana/provisioning:/etc/grafana/provisioning:ro
      - ../dashboards/grafana/dashboards:/var/lib/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  collector:
  jaeger:
