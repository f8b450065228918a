"""How a command speaks: messages on stderr, JSON on stdout, and its exit code."""

import json
import sys
from typing import Any

import click

from otel_replay._core.text import printable

EXIT_CODES = {"reproduced": 0, "diverged": 1, "unusable": 3, "partial": 4, "altered": 5}


def tell(text: str) -> None:
    """A message on stderr. It may quote a tape, so it stays text."""
    click.echo("\n".join(map(printable, text.split("\n"))), err=True)


def print_json(data: Any) -> None:
    click.echo(json.dumps(data, default=repr, indent=2 if sys.stdout.isatty() else None))
