# Every trace goes to Jaeger, which keeps it for a few days (jaeger.yaml).
# Runs that matter, and a share of the rest, also go to an archive that is kept for months:
#   otel-replay replay TRACE_ID --file /var/lib/otelcol/archive --app myapp.agent
# Needs the contrib distribution, and a disk that outlives the process.

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:OTLP_GRPC_LISTEN:-localhost:4317}
      http:
        endpoint: ${env:OTLP_HTTP_LISTEN:-localhost:4318}

extensions:
  file_storage:
    directory: ${env:QUEUE_DIR:-/var/lib/otelcol/queue}
    create_directory: true

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: ${env:MEMORY_LIMIT_MIB:-2000}

  tail_sampling:
    # Traces stay in memory this long. Set it above the length of an ordinary run.
    decision_wait: ${env:DECISION_WAIT:-2m}
    # Keep it above traces per second times the wait, or traces are dropped unjudged.
    num_traces: ${env:PENDING_TRACES:-200000}
    decision_cache:
      # Remember "keep", so that the later spans of a long run follow the earlier ones.
      sampled_cache_size: 1000000
      # Forget "drop", so that a run that starts later in the trace (a queued job) is judged anew.
      non_sampled_cache_size: 1
    policies:
      - name: errored
        type: string_attribute
        string_attribute: {key: otel_replay.status, values: [error]}
      - name: flagged
        type: boolean_attribute
        boolean_attribute: {key: otel_replay.flagged, value: true}
      # A run's own span comes last. Without it, the run was killed or may yet fail, however late.
      - name: unfinished
        type: and
        and:
          and_sub_policy:
            - &has-tape
              name: has-tape
              type: ottl_condition
              ottl_condition: {span: ['span.attributes["otel_replay.part"] != nil']}
            - name: has-no-end
              type: not
              not:
                not_sub_policy:
                  name: has-end
                  type: ottl_condition
                  ottl_condition: {span: ['span.attributes["otel_replay.status"] != nil']}
      - name: sample
        type: and
        and:
          and_sub_policy:
            - *has-tape
            - name: share
              type: probabilistic
              probabilistic:
                sampling_percentage: ${env:SAMPLE_PERCENT:-5}

exporters:
  otlp_grpc/jaeger:
    endpoint: ${env:JAEGER_ENDPOINT:-jaeger:4317}
    tls:
      insecure: ${env:JAEGER_INSECURE:-true}
    retry_on_failure:
      initial_interval: ${env:RETRY_INTERVAL:-5s}
      max_elapsed_time: 0 # Never give up.
    sending_queue:
      # On disk, so that tapes outlast a Jaeger outage and a restart of this collector.
      storage: file_storage
      sizer: bytes
      queue_size: ${env:QUEUE_BYTES:-5000000000}
      # Jaeger refuses a gRPC batch over 4 MiB, and every span in it is lost.
      batch:
        sizer: bytes
        min_size: 1000000
        max_size: 3000000
        flush_timeout: 200ms

  # Plain JSON lines: after a crash, only the cut line is lost.
  file/archive:
    path: ${env:ARCHIVE_DIR:-/var/lib/otelcol/archive}/traces.jsonl
    create_directory: true
    directory_permissions: "0750"
    rotation:
      max_megabytes: ${env:ARCHIVE_FILE_MB:-100} # Must exceed your largest trace.
      max_days: ${env:ARCHIVE_DAYS:-90} # Counted from when a file fills up.
      max_backups: ${env:ARCHIVE_FILES:-1000}

service:
  extensions: [file_storage]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_grpc/jaeger]
    traces/archive:
      receivers: [otlp]
      processors: [memory_limiter, tail_sampling]
      exporters: [file/archive]
