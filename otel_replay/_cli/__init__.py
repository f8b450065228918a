"""The `otel-replay` command. Each subcommand is one file, loaded when it is asked for."""

import importlib

import click

_COMMANDS = ("demo", "replay", "show", "view", "diff", "find", "pull", "record", "doctor", "keygen")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="otel-replay", message="otel-replay %(version)s")
def main() -> None:
    """Press play on a trace: replay an LLM agent's recorded run, offline.

    \b
    Example:
      otel-replay demo
      otel-replay replay TRACE_ID --jaeger http://localhost:16686 --app myapp.agent
    """
