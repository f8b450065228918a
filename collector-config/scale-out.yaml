# A front tier for several collectors that each run production.yaml. Their sampling needs all
# the spans of a trace in one place, so this routes by trace id. Run as many fronts as you like.

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:OTLP_GRPC_LISTEN:-localhost:4317}
      http:
        endpoint: ${env:OTLP_HTTP_LISTEN:-localhost:4318}

exporters:
  load_balancing: # Older Collectors call this exporter `loadbalancing`.
    routing_key: traceID
    resolver:
      # For a set that changes, use `dns: {hostname: collectors}` or `k8s: {service: collectors}`.
      static:
        hostnames:
          - ${env:COLLECTOR_1_ENDPOINT:-collector-1:4317}
          - ${env:COLLECTOR_2_ENDPOINT:-collector-2:4317}
    protocol:
      otlp:
        tls:
          insecure: ${env:COLLECTORS_INSECURE:-true}
        sending_queue:
          # The next tier refuses a gRPC batch over 4 MiB, and every span in it is lost.
          batch:
            sizer: bytes
            min_size: 1000000
            max_size: 3000000
            flush_timeout: 200ms

service:
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [load_balancing]
