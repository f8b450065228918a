"""The `otel-replay` command. Each subcommand is one file, loaded when it is asked for."""

import functools
import importlib
import os
import sys
from typing import Any

import click

_COMMANDS = ("demo", "replay", "show", "view", "diff", "find", "pull", "record", "doctor", "keygen")
# As a shell reports SIGPIPE and SIGINT. Click's own 1 would read as "diverged" or "different".
_CLOSED_PIPE, INTERRUPTED = 141, 130

_with_version = click.version_option(package_name="otel-replay", message="otel-replay %(version)s")


@functools.cache
def _load(name: str) -> click.Command:
    command: click.Command = importlib.import_module(f"{__name__}.commands.{name}").command
    return _with_version(command)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Each summary whole, where click would cut it at the line's end."""
        with formatter.section("Commands"):
            formatter.write_dl([(name, _load(name).get_short_help_str(200)) for name in _COMMANDS])

    def invoke(self, ctx: click.Context) -> Any:
        if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
            ctx.color = False
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # Python flushes stdout once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(_CLOSED_PIPE)
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            sys.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@_with_version
def main() -> None:
    """Press play on a trace: replay an LLM agent's recorded run, offline.

    \b
    Example:
      otel-replay demo
      otel-replay replay TRACE_ID --jaeger http://localhost:16686 --app myapp.agent
    """
