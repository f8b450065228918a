# Written by build.py.

groups:
- name: otel-replay
  rules:
  - alert: OtelReplayRecordingFaults
    expr: sum by (service_name, otel_replay_entry) ((last_over_time(otel_replay_runs_total{otel_replay_reason="fault"}[30m])
      - last_over_time(otel_replay_runs_total{otel_replay_reason="fault"}[1d] offset 30m)) >= 0 or
      last_over_time(otel_replay_runs_total{otel_replay_reason="fault"}[30m])) > 0
    labels:
      severity: warning
    annotations:
      summary: Recording failed in runs of {{ $labels.otel_replay_entry }} in {{ $labels.service_name
        }}.
      description: The agent is not affected. The application's log has the cause.
  - alert: OtelReplayRunsNotReplayable
    expr: sum by (service_name, otel_replay_entry) ((last_over_time(otel_replay_runs_total{otel_replay_reason!=""}[30m])
      - last_over_time(otel_replay_runs_total{otel_replay_reason!=""}[1d] offset 30m)) >= 0 or last_over_time(otel_replay_runs_total{otel_replay_reason!=""}[30m]))
      / (sum by (service_name, otel_replay_entry) ((last_over_time(otel_replay_runs_total[30m]) -
      last_over_time(otel_replay_runs_total[1d] offset 30m)) >= 0 or last_over_time(otel_replay_runs_total[30m]))
      >= 10) > 0.1
    labels:
      severity: warning
    annotations:
      summary: '{{ $value | humanizePercentage }} of the runs of {{ $labels.otel_replay_entry }} in
        {{ $labels.service_name }} will not replay.'
      description: '`otel-replay find --service {{ $labels.service_name }}` gives the reason for each.'
  - alert: OtelReplayLeak
    expr: sum by (service_name, otel_replay_leak_place) ((last_over_time(otel_replay_leaky_runs_total[30m])
      - last_over_time(otel_replay_leaky_runs_total[1d] offset 30m)) >= 0 or last_over_time(otel_replay_leaky_runs_total[30m]))
      > 0
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.service_name }} reaches the outside at {{ $labels.otel_replay_leak_place
        }}.'
      description: A replay stops there. Put @tool on that function, or use intercept().
  - alert: OtelReplayRunsFailing
    expr: sum by (service_name, otel_replay_entry) ((last_over_time(otel_replay_runs_total{otel_replay_status="error"}[30m])
      - last_over_time(otel_replay_runs_total{otel_replay_status="error"}[1d] offset 30m)) >= 0 or
      last_over_time(otel_replay_runs_total{otel_replay_status="error"}[30m])) / (sum by (service_name,
      otel_replay_entry) ((last_over_time(otel_replay_runs_total[30m]) - last_over_time(otel_replay_runs_total[1d]
      offset 30m)) >= 0 or last_over_time(otel_replay_runs_total[30m])) >= 10) > 0.1
    labels:
      severity: warning
    annotations:
      summary: '{{ $value | humanizePercentage }} of the runs of {{ $labels.otel_replay_entry }} in
        {{ $labels.service_name }} raise.'
      description: '`otel-replay find --service {{ $labels.service_name }} --status error` lists them.'
  - alert: OtelReplayRunsFlagged
    expr: sum by (service_name, otel_replay_entry) ((last_over_time(otel_replay_runs_total{otel_replay_flagged="true"}[30m])
      - last_over_time(otel_replay_runs_total{otel_replay_flagged="true"}[1d] offset 30m)) >= 0 or
      last_over_time(otel_replay_runs_total{otel_replay_flagged="true"}[30m])) > 0
    labels:
      severity: info
    annotations:
      summary: Runs of {{ $labels.otel_replay_entry }} in {{ $labels.service_name }} were flagged.
      description: '`otel-replay find --service {{ $labels.service_name }} --flagged` lists them.'
  - alert: OtelReplayLargeTapes
    expr: sum by (service_name, otel_replay_entry) ((last_over_time(otel_replay_tape_bytes_total[30m])
      - last_over_time(otel_replay_tape_bytes_total[1d] offset 30m)) >= 0 or last_over_time(otel_replay_tape_bytes_total[30m]))
      / (sum by (service_name, otel_replay_entry) ((last_over_time(otel_replay_runs_total[30m]) -
      last_over_time(otel_replay_runs_total[1d] offset 30m)) >= 0 or last_over_time(otel_replay_runs_total[30m]))
      > 0) > 1e6
    labels:
      severity: info
    annotations:
      summary: A tape of {{ $labels.otel_replay_entry }} in {{ $labels.service_name }} averages {{
        $value | humanize }}B.
      description: Past max_bytes a tape is cut short. `otel-replay show` finds the large calls.
  - alert: OtelReplayMetricsMissing
    expr: up{job="otel-replay"} == 0
    labels:
      severity: warning
    annotations:
      summary: Prometheus cannot scrape the collector at {{ $labels.instance }}.
      description: The other alerts are blind meanwhile, and if the collector is down, tapes are being
        lost.
    for: 5m
