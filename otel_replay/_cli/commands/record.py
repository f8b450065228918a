"""`otel-replay record`."""

import os
import secrets
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import TracebackType

import click
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from otel_replay._cli import INTERRUPTED
from otel_replay._cli.endpoint import Endpoint, endpoint_options, exporter_variable
from otel_replay._cli.files import writing
from otel_replay._cli.output import tell
from otel_replay._cli.own_runs import settings_from_environment
from otel_replay._cli.process import editors_debugger, restart_with
from otel_replay._cli.script import script_entry
from otel_replay._cli.script.terminal import describe_terminal
from otel_replay._core import spans as names
from otel_replay._record.file_exporter import FileSpanExporter
from otel_replay._record.processor import ReplaySpanProcessor
from otel_replay._run import environment

Send = Callable[[Sequence[ReadableSpan]], None]

_RESTARTED = "_OTEL_REPLAY_RESTARTED"


@click.command("record", context_settings={"allow_interspersed_args": False})
@click.option("--out", "-o", metavar="FILE", help="Add the tape to this file.")
@endpoint_options
@click.option("-m", "is_module", is_flag=True, help="SCRIPT is a module's name, as for python -m.")
@click.argument("script")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def command(
    out: str | None,
    endpoint: str | None,
    protocol: str | None,
    is_module: bool,
    script: str,
    arguments: tuple[str, ...],
) -> None:
    """Run a Python script, and record all of it as one run.

    The tape goes to --out, or to --endpoint or OTEL_EXPORTER_OTLP_ENDPOINT, or else to
    SCRIPT.tape.jsonl. Whatever follows SCRIPT is the script's own, as are its output and exit code.

    \b
    Example:
      otel-replay record --out tape.jsonl agent.py "Move my 3pm"
      otel-replay replay tape.jsonl --app agent.py
      otel-replay record -m myapp.agent "Move my 3pm"
    """
    name = script if is_module else Path(script).stem
    if not is_module and not os.path.exists(script):
        raise click.UsageError(f"{script} does not exist. For a module's name, put -m before it.")
    _restart_with_known_hash_seed()
    settings_from_environment()
    if out and (endpoint or protocol):
        raise click.UsageError("The tape goes to one place. Give --out or --endpoint.")
    if not (out or endpoint or protocol or exporter_variable("ENDPOINT")):
        out = f"{name}.tape.jsonl"
    shares_file = bool(out and os.path.isfile(out) and os.path.getsize(out))
    try:
        entry = script_entry(script, is_module)
    except FileNotFoundError:
        raise click.UsageError(
            f"There is no module {script}, or it is a package without a __main__.py. Run this "
            "where `python -m` would find it."
        ) from None
    except OSError as error:
        raise click.UsageError(f"{script} cannot be read: {error.strerror}.") from None
    except (SyntaxError, ValueError) as error:
        _print_error(error)
        sys.exit(1)
    exporter = _TapeExporter(
        _to_file(out, script) if out else Endpoint.configured(endpoint, protocol).send
    )
    provider = _provider(exporter, name)
    terminal = [bool(each and each.isatty()) for each in (sys.stdin, sys.stdout, sys.stderr)]
    try:
        status = entry(list(arguments), terminal, describe_terminal())["exit_code"]
    except BaseException as error:
        _print_error(error)
        status = INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1
    provider.shutdown()
    tell(_summary(exporter, script, out, shares_file))
    sys.exit(status)


def _restart_with_known_hash_seed() -> None:
    """Python does not tell the seed that it drew, and replay needs it for the order of sets."""
    if os.environ.pop(_RESTARTED, None):
        environment.hash_seed()  # It is remembered, so the script need not see the variable.
        del os.environ["PYTHONHASHSEED"]
        return
    if os.environ.get("PYTHONHASHSEED") or sys.flags.ignore_environment or os.name != "posix":
        return
    # A restart would lose a debugger, and repeat a program that calls this command itself.
    if sys.gettrace() or editors_debugger() or sys.argv[1:2] != ["record"]:
        return
    restart_with({"PYTHONHASHSEED": str(1 + secrets.randbelow(2**32 - 1)), _RESTARTED: "1"})


class _TapeExporter(SpanExporter):
    """Keeps what the SDK would only log: why an export failed."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self.failure = ""
        self.run: ReadableSpan | None = None

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        self.run = next((s for s in spans if names.ENTRY in (s.attributes or {})), self.run)
        try:
            if not self.failure:  # One gap spoils the tape, so there is no use in waiting again.
                self._send(spans)
        except click.ClickException as error:
            self.failure = error.message
        return SpanExportResult.SUCCESS


def _provider(exporter: SpanExporter, service: str) -> TracerProvider:
    """Not the global one, which the script may want to set."""
    resource = Resource.create()
    if str(resource.attributes.get("service.name")).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": service}))
    provider = TracerProvider(ALWAYS_ON, resource, shutdown_on_exit=False)
    provider.add_span_processor(
        BatchSpanProcessor(exporter, max_queue_size=100_000, max_export_batch_size=128)
    )
    provider.add_span_processor(ReplaySpanProcessor(tracer_provider=provider))
    return provider


def _to_file(out: str, script: str) -> Send:
    with writing(out) as path:
        if path.exists() and path.samefile(script):
            raise click.UsageError("--out names the script itself. Give a file for the tape.")
        path.open("a").close()
    exporter = FileSpanExporter(path)

    def send(spans: Sequence[ReadableSpan]) -> None:
        if exporter.export(spans) is not SpanExportResult.SUCCESS:
            raise click.ClickException(f"Cannot write {out}.")

    return send


def _print_error(error: BaseException) -> None:
    """As Python would, without the frames of this command."""
    tail: TracebackType | None = error.__traceback__
    while tail and tail.tb_frame.f_code.co_name != "<module>":
        tail = tail.tb_next
    sys.excepthook(type(error), error.with_traceback(tail), tail)


def _summary(exporter: _TapeExporter, script: str, out: str | None, shares_file: bool) -> str:
    if exporter.failure:
        return f"The tape was lost. {exporter.failure}"
    if exporter.run is None:
        return "Nothing was recorded. Is OTEL_REPLAY_DISABLED or OTEL_SDK_DISABLED set?"
    trace_id = f"{exporter.run.context.trace_id:032x}"
    if reason := (exporter.run.attributes or {}).get(names.REASON):
        return f"Recorded trace {trace_id}, but it will not replay to the end ({reason})."
    source = [trace_id, "--jaeger", "URL"]
    if out:
        source = [trace_id, "--file", out] if shares_file else [out]
    again = shlex.join(["otel-replay", "replay", *source, "--app", script])
    return f"Recorded trace {trace_id}. To run it again, offline:\n  {again}"
