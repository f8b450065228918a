"""`otel-replay diff`."""

import sys
from dataclasses import replace

import click

from otel_replay._cli.output import print_json, tell
from otel_replay._cli.tapes import Tapes, reads_tapes
from otel_replay._core.comparison import compare_runs
from otel_replay._core.errors import TapeError
from otel_replay._core.tape import Tape
from otel_replay._report.comparison import comparison_json, comparison_lines, first_difference


@click.command("diff")
@click.argument("a")
@click.argument("b")
@click.option("--full", is_flag=True, help="Show every step and every differing field.")
@reads_tapes
def command(a: str, b: str, full: bool, tapes: Tapes, as_json: bool) -> None:
    """Line up two recorded runs, and show where they part.

    A and B are trace ids, links to pages or files. --run takes one id for both, or A's and B's
    with a comma between. Clock values, random values, ids and response headers are listed apart,
    and do not count. Exits with 0 for the same, 1 for different, 3 for an unusable tape.

    \b
    Example:
      otel-replay diff good.json bad.json
    """
    run_a, comma, run_b = (tapes.run or "").partition(",")
    left = _load("A", a, replace(tapes, run=run_a or None))
    right = _load("B", b, replace(tapes, run=(run_b if comma else run_a) or None))
    try:
        rows = compare_runs(left, right)
    except RecursionError:
        raise TapeError("A recorded body is nested too deeply to compare.") from None
    if as_json:
        print_json(comparison_json(left, right, rows))
    else:
        click.echo("\n".join(comparison_lines(left, right, rows, full)))
    sys.exit(1 if first_difference(rows) else 0)


def _load(side: str, trace: str, tapes: Tapes) -> Tape:
    try:
        tape = tapes.load(trace)
    except TapeError as error:
        raise TapeError(f"{side}: {error}") from None
    if tape.cut:
        tell(f"Warning: {side} is compared only as far as its tape goes. {tape.cut}")
    return tape
