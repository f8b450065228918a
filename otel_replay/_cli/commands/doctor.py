"""`otel-replay doctor`."""

import os
import sys
import textwrap
from dataclasses import asdict, replace

import click

from otel_replay._cli.common import Tapes, print_json, reads_own_traces, tell
from otel_replay._cli.endpoint import Endpoint, endpoint_options
from otel_replay._cli.own_runs import forget_settings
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
@reads_own_traces
def command(
    endpoint: str | None, protocol: str | None, wait: float | None, tapes: Tapes, as_json: bool
) -> None:
    """Check that tapes survive your tracing pipeline.

    Sends a small synthetic run and then one of 4 MB, pulls them back from --jaeger, --tempo or
    --file, and replays them. Without --endpoint it reads OTEL_EXPORTER_OTLP_*, as your application
    does. Exits with 0 if the pipeline is healthy, 1 if it is not, 2 for wrong usage.

    \b
    Example:
      otel-replay doctor --endpoint http://localhost:4318 --jaeger http://localhost:16686
    """
    from otel_replay._cli._doctor.checkup import Checkup
    from otel_replay._record.settings import BadVariable, read_settings

    collector, source = Endpoint.configured(endpoint, protocol), tapes.source
    if not tapes.has_source:
        raise click.UsageError("Where do spans end up? Give --jaeger, --tempo or --file.")
    if wait is None:
        wait = source.wait if os.environ.get("OTEL_REPLAY_WAIT") else _WAIT_SECONDS
    forget_settings(_HONOURED)
    try:
        settings = read_settings({})
    except BadVariable as error:
        raise click.UsageError(str(error)) from None
    checkup = Checkup(collector, replace(source, wait=wait), tell)
    checkup.run(settings)

    if as_json:
        findings = [asdict(finding) for finding in checkup.findings]
        status = "healthy" if checkup.healthy else "unhealthy"
        print_json({"status": status, "findings": findings, "trace_ids": checkup.trace_ids})
    else:
        for finding in checkup.findings:
            label, colour = ("Problem", "red") if finding.harmful else ("Warning", "yellow")
            _paragraph(label, colour, finding.problem)
            _paragraph("Cure", None, finding.cure)
        if checkup.healthy:
            _paragraph("Healthy", "green", "Both runs came back whole, and replayed.")
    sys.exit(0 if checkup.healthy else 1)


def _paragraph(label: str, colour: str | None, text: str) -> None:
    lines = textwrap.wrap(printable(text), 90, break_long_words=False, break_on_hyphens=False)
    click.echo(click.style(f"{label}:".ljust(9), fg=colour, bold=True) + f"\n{'':9}".join(lines))
