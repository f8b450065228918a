# A second pipeline, for a vendor that should see the traces and not the payloads.
# Lay it over minimal.yaml or production.yaml:
#   otelcol-contrib --config production.yaml --config vendor.yaml

processors:
  filter/no_overflow: # These spans only carry payload.
    error_mode: propagate
    trace_conditions:
      - span.name == "otel_replay.part"

  transform/no_payloads:
    error_mode: propagate # On a fault, drop the batch rather than send it with payloads.
    trace_statements:
      - delete_matching_keys(span.attributes, "^otel_replay\\.(data\\..*|part|manifest)$")

exporters:
  otlp_http/vendor:
    endpoint: ${env:VENDOR_ENDPOINT}
    headers:
      authorization: ${env:VENDOR_AUTHORIZATION:-}

service:
  pipelines:
    traces/vendor:
      receivers: [otlp]
      processors: [filter/no_overflow, transform/no_payloads]
      exporters: [otlp_http/vendor]
