"""Writes the Grafana dashboard and the alert rules: python dashboards/build.py"""

import json
from pathlib import Path
from urllib.parse import quote

import yaml
from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

HERE = Path(__file__).parent
SOURCE = styles.DataSourceRef(type_val="prometheus", uid="${prometheus}")

SERVICE, ENTRY = "service_name", "otel_replay_entry"
ERRORED, FLAGGED = 'otel_replay_status="error"', 'otel_replay_flagged="true"'
REPLAYABLE, UNREPLAYABLE = 'otel_replay_reason=""', 'otel_replay_reason!=""'
FAULT = 'otel_replay_reason="fault"'


def growth(counter, window, *matchers, by=""):
    """How much a counter grew in the window.

    increase() misses a series' first sample, which for a rare error or leak is the only one.
    """
    series = f"otel_replay_{counter}_total" + (f"{{{', '.join(matchers)}}}" if matchers else "")
    now = f"last_over_time({series}[{window}])"
    before = f"last_over_time({series}[1d] offset {window})"
    return f"sum{f' by ({by}) ' if by else ''}(({now} - {before}) >= 0 or {now})"


def in_range(counter, *matchers, by=""):
    return growth(counter, "$__range", f'{SERVICE}=~"$service"', *matchers, by=by)


def per_bar(counter, *matchers, by=""):
    return growth(counter, "$__interval", f'{SERVICE}=~"$service"', *matchers, by=by)


def query(expression, ref="A"):
    return prometheus.Dataquery().ref_id(ref).datasource(SOURCE).expr(expression)


def number(title, description, expression, unit="short"):
    panel = stat.Panel().title(title).description(description).datasource(SOURCE).unit(unit)
    panel.color_mode(styles.BigValueColorMode.NONE).graph_mode(styles.BigValueGraphMode.NONE)
    panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    return panel.with_target(query(expression).instant()).span(4).height(4)


def bars(title, description, series, unit="short"):
    panel = timeseries.Panel().title(title).description(description).datasource(SOURCE).unit(unit)
    panel.draw_style(styles.GraphDrawStyle.BARS).fill_opacity(80).min(0).interval("1m")
    panel.stacking(common.StackingConfig().mode(styles.StackingMode.NORMAL))
    panel.legend(common.VizLegendOptions().show_legend(True))
    for ref, (legend, expression) in zip("AB", series.items(), strict=False):
        panel.with_target(query(expression, ref).range().legend_format(legend))
    return panel.span(12).height(8)


def runs_table(title, description, counter, *matchers, label, tags=None):
    """Runs by service and `label`. Each row links to Jaeger's list of their traces."""
    attribute = label.replace("otel_replay_", "otel_replay.")
    search = quote(json.dumps({**(tags or {}), attribute: "VALUE"}, separators=(",", ":")))
    url = (
        "${jaeger:raw}/search?service=${__data.fields.service_name:percentencode}"
        f"&tags={search.replace('VALUE', f'${{__data.fields.{label}:percentencode}}')}"
        "&lookback=custom&start=${__from}000&end=${__to}000&limit=100"
    )
    link = dashboard.DashboardLink("Open the traces in Jaeger").url(url).target_blank(True)
    expression = in_range(counter, *matchers, by=f"{SERVICE}, {label}") + " > 0"
    tidy = {"excludeByName": {"Time": True}, "renameByName": {"Value": "runs"}}
    panel = table.Panel().title(title).description(description).datasource(SOURCE)
    panel.with_target(query(expression).instant().format(PromQueryFormat.TABLE))
    panel.with_transformation(models.DataTransformerConfig(id_val="organize", options=tidy))
    return panel.data_links([link]).no_value("None").span(8).height(7)


def panels():
    def runs(*matchers):
        return f"{in_range('runs', *matchers)} or vector(0)"

    yield number("Runs recorded", "Runs that ended in this time range.", runs())
    yield number(
        "Replayable",
        "The share of runs whose recorder saw nothing that stops a replay.",
        f"({runs(REPLAYABLE)}) / ({in_range('runs')} > 0)",
        "percentunit",
    )
    yield number("Errored", "Runs that raised.", runs(ERRORED))
    yield number("Flagged", "Runs that called flag().", runs(FLAGGED))
    yield number(
        "Recording faults",
        "Tapes that ended early through a fault in recording. The application's log has the cause.",
        runs(FAULT),
    )
    yield number(
        "Tape per run",
        "The mean payload of a run.",
        f"{in_range('tape_bytes')} / ({in_range('runs')} > 0)",
        "decbytes",
    )
    yield bars(
        "Runs by outcome",
        "Runs that ended in each interval.",
        {"{{otel_replay_status}}": per_bar("runs", by="otel_replay_status")},
    )
    yield bars(
        "Why runs will not replay",
        "leak: a call outside any boundary. unstorable: a value needs register_type(). unhooked: "
        "a library could not be hooked. budget: over max_bytes. fault: recording failed.",
        {"{{otel_replay_reason}}": per_bar("runs", UNREPLAYABLE, by="otel_replay_reason")},
    )
    click = "Click a row for its traces."
    errored, flagged = {"otel_replay.status": "error"}, {"otel_replay.flagged": "true"}
    yield runs_table("Errored runs", click, "runs", ERRORED, label=ENTRY, tags=errored)
    yield runs_table("Flagged runs", click, "runs", FLAGGED, label=ENTRY, tags=flagged)
    yield runs_table(
        "Leaks by place",
        f"Where runs first reached the outside past every boundary. Put @tool there. {click}",
        "leaky_runs",
        label="otel_replay_leak_place",
    )
    yield bars(
        "Tape bytes",
        "Payload put on spans, compressed and in base64.",
        {"{{otel_replay_entry}}": per_bar("tape_bytes", by=ENTRY)},
        "decbytes",
    )
    model = "gen_ai_request_model"
    yield bars(
        "Tokens",
        "Of the model calls on tapes. Spans from other instrumentations do not count.",
        {
            "{{gen_ai_request_model}} input": per_bar("input_tokens", by=model),
            "{{gen_ai_request_model}} output": per_bar("output_tokens", by=model),
        },
    )


def dashboard_json():
    service = dashboard.QueryVariable("service").label("Service").datasource(SOURCE)
    service.query(f"label_values(otel_replay_runs_total, {SERVICE})")
    service.refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
    service.multi(True).include_all(True).all_value(".*")
    service.current(models.VariableOption(text="All", value="$__all"))
    jaeger = dashboard.TextBoxVariable("jaeger").label("Jaeger UI")
    board = dashboard.Dashboard("otel-replay").uid("otel-replay").time("now-6h", "now")
    board.with_variable(
        dashboard.DatasourceVariable("prometheus").label("Prometheus").type("prometheus")
    )
    board.with_variable(service).with_variable(jaeger.default_value("http://localhost:16686"))
    for panel_id, panel in enumerate(panels(), 1):
        board.with_panel(panel.id(panel_id))
    return JSONEncoder(sort_keys=True, indent=2).encode(board.refresh("1m").build()) + "\n"


def alerts():
    def runs(*matchers):
        return growth("runs", "30m", *matchers, by=f"{SERVICE}, {ENTRY}")

    def share(matcher):
        return f"{runs(matcher)} / ({runs()} >= 10) > 0.1"

    def alert(name, expression, summary, cure, severity="warning"):
        return {
            "alert": f"OtelReplay{name}",
            "expr": expression,
            "labels": {"severity": severity},
            "annotations": {"summary": summary, "description": cure},
        }

    who = "{{ $labels.otel_replay_entry }} in {{ $labels.service_name }}"
    percent = "{{ $value | humanizePercentage }}"
    find = "otel-replay find --service {{ $labels.service_name }}"
    yield alert(
        "RecordingFaults",
        f"{runs(FAULT)} > 0",
        f"Recording failed in runs of {who}.",
        "The agent is not affected. The application's log has the cause.",
    )
    yield alert(
        "RunsNotReplayable",
        share(UNREPLAYABLE),
        f"{percent} of the runs of {who} will not replay.",
        f"`{find}` gives the reason for each.",
    )
    yield alert(
        "Leak",
        growth("leaky_runs", "30m", by=f"{SERVICE}, otel_replay_leak_place") + " > 0",
        "{{ $labels.service_name }} reaches the outside at {{ $labels.otel_replay_leak_place }}.",
        "A replay stops there. Put @tool on that function, or use intercept().",
    )
    yield alert(
        "RunsFailing",
        share(ERRORED),
        f"{percent} of the runs of {who} raise.",
        f"`{find} --status error` lists them.",
    )
    yield alert(
        "RunsFlagged",
        f"{runs(FLAGGED)} > 0",
        f"Runs of {who} were flagged.",
        f"`{find} --flagged` lists them.",
        "info",
    )
    yield alert(
        "LargeTapes",
        f"{growth('tape_bytes', '30m', by=f'{SERVICE}, {ENTRY}')} / ({runs()} > 0) > 1e6",
        f"A tape of {who} averages {{{{ $value | humanize }}}}B.",
        "Past max_bytes a tape is cut short. `otel-replay show` finds the large calls.",
        "info",
    )
    yield alert(
        "MetricsMissing",
        'up{job="otel-replay"} == 0',
        "Prometheus cannot scrape the collector at {{ $labels.instance }}.",
        "The other alerts are blind meanwhile, and if the collector is down, tapes are being lost.",
    ) | {"for": "5m"}


def alerts_yaml():
    rules = {"groups": [{"name": "otel-replay", "rules": list(alerts())}]}
    return "# Written by build.py.\n\n" + yaml.safe_dump(rules, sort_keys=False, width=96)


FILES = {
    HERE / "grafana" / "dashboards" / "otel-replay.json": dashboard_json,
    HERE / "alerts.yaml": alerts_yaml,
}

if __name__ == "__main__":
    for path, text in FILES.items():
        path.write_text(text())
