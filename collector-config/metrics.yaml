# Counters from the spans of runs, for dashboards/. Lay it over minimal.yaml or production.yaml:
#   otelcol-contrib --config production.yaml --config metrics.yaml

processors:
  # Keep a run's own span, and the model calls on its tape. Another instrumentation's span for
  # the same call has no otel_replay.part, so its tokens do not count twice.
  filter/runs:
    trace_conditions:
      - span.attributes["otel_replay.status"] == nil and
        (span.attributes["otel_replay.part"] == nil or span.attributes["gen_ai.request.model"] == nil)
      - span.attributes["otel_replay.flag"] == "otel-replay doctor"

  # One batch at a time: delta_to_cumulative drops a count that is overtaken by a later one.
  batch/runs:

  delta_to_cumulative/runs:
    max_stale: &idle 168h
    max_streams: ${env:METRICS_MAX_SERIES:-10000}

connectors:
  signal_to_metrics/runs:
    spans:
      - name: otel_replay.runs
        description: Runs that have ended.
        include_resource_attributes: &service [{key: service.name}]
        attributes:
          - {key: otel_replay.entry}
          - {key: otel_replay.status}
          - {key: otel_replay.flagged, default_value: false}
          - {key: otel_replay.reason, optional: true} # Why it will not replay.
        sum: {value: "1", monotonic: true}
      - name: otel_replay.leaky_runs
        description: Runs that reached the outside past every boundary, by the first such place.
        include_resource_attributes: *service
        attributes: [{key: otel_replay.leak_place}]
        sum: {value: "1", monotonic: true}
      - name: otel_replay.tape_bytes
        description: Payload put on spans.
        include_resource_attributes: *service
        attributes: [{key: otel_replay.entry}]
        conditions: ['span.attributes["otel_replay.bytes"] != nil']
        sum: {value: 'Int(span.attributes["otel_replay.bytes"])', monotonic: true}
      - name: otel_replay.input_tokens
        description: Tokens sent to models in recorded runs.
        include_resource_attributes: *service
        attributes: [{key: gen_ai.request.model}]
        conditions: ['span.attributes["gen_ai.usage.input_tokens"] != nil']
        sum: {value: 'Int(span.attributes["gen_ai.usage.input_tokens"])', monotonic: true}
      - name: otel_replay.output_tokens
        description: Tokens that models wrote in recorded runs.
        include_resource_attributes: *service
        attributes: [{key: gen_ai.request.model}]
        conditions: ['span.attributes["gen_ai.usage.output_tokens"] != nil']
        sum: {value: 'Int(span.attributes["gen_ai.usage.output_tokens"])', monotonic: true}

exporters:
  prometheus/runs:
    endpoint: ${env:METRICS_LISTEN:-localhost:8889}
    metric_expiration: *idle
    without_scope_info: true
    resource_constant_labels:
      # The second is new at each start of the collector, so a restart never hides a count.
      included: [service.name, signal_to_metrics.service.instance.id]

service:
  pipelines:
    traces/runs:
      receivers: [otlp]
      processors: [filter/runs, batch/runs]
      exporters: [signal_to_metrics/runs]
    metrics/runs:
      receivers: [signal_to_metrics/runs]
      processors: [delta_to_cumulative/runs]
      exporters: [prometheus/runs]
