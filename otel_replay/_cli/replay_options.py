"""The options that `replay` and `view` share. Each becomes the field of `Plan` with its name."""

import functools
import os

import click

from otel_replay._cli.options import pairs, with_options
from otel_replay._cli.watch.watches import watch_option


def _objects(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    found = pairs(ctx, option, given)
    if not all(":" in target for target in found.values()):
        raise click.BadParameter(f"it takes {option.metavar}, such as client=myapp.llm:api.")
    return found


def _paths(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    if "" in given:
        raise click.BadParameter("it is empty. Give a folder or a file.")
    return [os.path.abspath(os.path.expanduser(path)) for path in given]


_OPTIONS = [
    click.option(
        "--argument",
        "arguments",
        multiple=True,
        metavar="NAME=MODULE:OBJECT",
        callback=_objects,
        help="Supply a skipped argument.",
    ),
    watch_option,
    click.option(
        "--enter",
        multiple=True,
        metavar="TOOL",
        help="Run this tool's body against its recorded calls.",
    ),
    click.option(
        "--ignore",
        multiple=True,
        metavar="WHAT",
        help="Go on past a change to a field (messages[0].content), header:NAME, host, clock, rng "
        "or timer.",
    ),
    click.option(
        "--live-import",
        is_flag=True,
        help="Let the application call out while it is imported. The verdict names those calls.",
    ),
    click.option(
        "--as-recorded",
        is_flag=True,
        help="Use the recorded commit, Python and package versions. Your checkout is not touched.",
    ),
    click.option(
        "--allow-write",
        multiple=True,
        metavar="PATH",
        callback=_paths,
        help="Let writes under this path really happen. Others go to scratch copies.",
    ),
]
replay_options = functools.partial(with_options, _OPTIONS)
