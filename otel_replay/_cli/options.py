"""Helpers for declaring options."""

from collections.abc import Callable, Sequence

import click

Command = Callable[..., None]


def with_options(options: Sequence[Callable[[Command], Command]], command: Command) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def pairs(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """The callback of an option that takes NAME=VALUE, any number of times."""
    found: dict[str, str] = {}
    for name, equals, value in (text.partition("=") for text in given):
        if not (name and equals):
            raise click.BadParameter(f"it takes {option.metavar}.")
        if found.setdefault(name, value) != value:
            raise click.BadParameter(f"{name} is given twice.")
    return found
