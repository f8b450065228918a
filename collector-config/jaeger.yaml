# Jaeger 2 on one disk, keeping every trace for three days: jaeger --config jaeger.yaml

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:OTLP_GRPC_LISTEN:-localhost:4317}
      http:
        endpoint: ${env:OTLP_HTTP_LISTEN:-localhost:4318}

extensions:
  jaeger_storage:
    backends:
      main:
        badger:
          ephemeral: false
          directories:
            keys: ${env:JAEGER_DIR:-/var/lib/jaeger}/keys
            values: ${env:JAEGER_DIR:-/var/lib/jaeger}/values
          ttl:
            spans: ${env:JAEGER_TTL:-72h}
  jaeger_query:
    storage:
      traces: main
    http:
      endpoint: ${env:QUERY_HTTP_LISTEN:-localhost:16686}
    grpc:
      endpoint: ${env:QUERY_GRPC_LISTEN:-localhost:16685}

exporters:
  jaeger_storage_exporter:
    trace_storage: main

service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [jaeger_storage_exporter]
