# OTLP in, Jaeger out. Tapes are ordinary span attributes, so a collector that you already run
# needs only the `sending_queue` block below, on the exporter that leads to your trace store.

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:OTLP_GRPC_LISTEN:-localhost:4317}
      http:
        endpoint: ${env:OTLP_HTTP_LISTEN:-localhost:4318}

exporters:
  otlp_grpc/jaeger: # Older Collectors call this exporter `otlp`.
    endpoint: ${env:JAEGER_ENDPOINT:-jaeger:4317}
    tls:
      insecure: ${env:JAEGER_INSECURE:-true}
    # Use this in place of the `batch` processor, which counts spans and not bytes:
    # Jaeger refuses a gRPC batch over 4 MiB, and every span in it is lost.
    sending_queue:
      batch:
        sizer: bytes
        min_size: 1000000
        max_size: 3000000
        flush_timeout: 200ms

service:
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [otlp_grpc/jaeger]
