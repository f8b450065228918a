"""`otel-replay doctor`."""

import os
import sys
import textwrap
from dataclasses import asdict, replace
from typing import NoReturn

import click

from otel_replay._cli._doctor import own_spans
from otel_replay._cli.endpoint import Endpoint, endpoint_options
from otel_replay._cli.output import print_json, tell
from otel_replay._cli.own_runs import forget_settings, settings_from_environment
from otel_replay._cli.tapes import Tapes, reads_own_traces
from otel_replay._core.text import printable

# What decides the size of spans and batches, and how a pipeline may route them.
_HONOURED = (
    "OTEL_ATTRIBUTE_",
    "OTEL_BSP_",
    "OTEL_REPLAY_ATTRIBUTE",
    "OTEL_RESOURCE_ATTRIBUTES",
    "OTEL_SERVICE_NAME",
    "OTEL_SPAN_",
)
_WAIT_SECONDS = 15


@click.command("doctor")
@endpoint_options
@click.option(
    "--wait",
    type=click.FloatRange(0, 3600),
    metavar="SECONDS",
    help=f"How long spans may take to arrive. [default: {_WAIT_SECONDS}]",
)
@click.option(
    "--patches", is_flag=True, help="List what is patched in this environment, and send nothing."
)
@reads_own_traces
def command(
    endpoint: str | None,
    protocol: str | None,
    wait: float | None,
    patches: bool,
    tapes: Tapes,
    as_json: bool,
) -> None:
    """Check that tapes survive your tracing pipeline.

    Sends a small synthetic run and then one of 4 MB, pulls them back from --jaeger, --tempo,
    --source or --file, and replays them. Without --endpoint it reads OTEL_EXPORTER_OTLP_*, as your
    application does. Exits with 0 if the pipeline is healthy, 1 if it is not, 2 for wrong usage.

    With --patches it imports the libraries that otel-replay knows, and lists what is patched in
    each. It then exits with 1 if one of them cannot be hooked.

    \b
    Examples:
      otel-replay doctor --patches
      otel-replay doctor --endpoint http://localhost:4318 --jaeger http://localhost:16686
    """
    from otel_replay._cli._doctor.checkup import Checkup

    if patches:
        if endpoint or protocol or wait is not None:
            raise click.UsageError("--patches sends nothing. Check the pipeline in a second call.")
        _list_patches(as_json)
    collector, source = Endpoint.configured(endpoint, protocol), tapes.source
    if not source.is_given:
        raise click.UsageError("Where do spans end up? Give --jaeger, --tempo, --source or --file.")
    if wait is None:
        wait = source.wait if os.environ.get("OTEL_REPLAY_WAIT") else _WAIT_SECONDS
    forget_settings(_HONOURED)
    settings = settings_from_environment()
    checkup = Checkup(collector, replace(source, wait=wait), tell)
    checkup.run(settings)

    if as_json:
        findings = [asdict(finding) for finding in checkup.findings]
        status = "healthy" if checkup.healthy else "unhealthy"
        report = {"status": status, "findings": findings, "trace_ids": checkup.trace_ids}
        print_json(report | _own_spans())
    else:
        for finding in checkup.findings:
            label, colour = ("Problem", "red") if finding.harmful else ("Warning", "yellow")
            _paragraph(label, colour, finding.problem)
            _paragraph("Cure", None, finding.cure)
        _warn_of_own_spans()
        if checkup.healthy:
            _paragraph("Healthy", "green", "Both runs came back whole, and replayed.")
    sys.exit(0 if checkup.healthy else 1)


def _list_patches(as_json: bool) -> NoReturn:
    from otel_replay._cli._doctor import patches

    rows = patches.survey(settings_from_environment())
    healthy = all(row.status != "failed" for row in rows)
    if as_json:
        status = "healthy" if healthy else "unhealthy"
        print_json({"status": status, "patches": [asdict(row) for row in rows]} | _own_spans())
    else:
        for line in patches.lines(rows):
            click.echo(printable(line))
        _warn_of_own_spans()
    sys.exit(0 if healthy else 1)


def _own_spans() -> dict[str, object]:
    return {"own_spans": {"warning": own_spans.WARNING, "switches": own_spans.switches()}}


def _warn_of_own_spans() -> None:
    """It is no finding, so it stays out of what a script reads."""
    if writers := own_spans.writers():
        text = f"{own_spans.WARNING} Installed here: {', '.join(writers)}."
        _paragraph("Warning", "yellow", text, err=True)
        _paragraph("Cure", None, own_spans.cure(), err=True)


def _paragraph(label: str, colour: str | None, text: str, err: bool = False) -> None:
    lines = textwrap.wrap(printable(text), 90, break_long_words=False, break_on_hyphens=False)
    title = click.style(f"{label}:".ljust(9), fg=colour, bold=True)
    click.echo(title + f"\n{'':9}".join(lines), err=err)
