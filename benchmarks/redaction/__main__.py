"""python -m benchmarks.redaction held-out | source | gitleaks PATH"""

import random
from collections import Counter
from pathlib import Path

import click

from benchmarks.redaction import gitleaks, held_out, source
from otel_replay._wire.redact import Redactor, Rules

_DRAWS = 20


@click.group()
def main() -> None:
    """Measure the default redaction rules."""


@main.command("held-out")
@click.option("--list", "listing", is_flag=True, help="Show each case that went wrong.")
def measure_held_out(listing: bool) -> None:
    """The share of secrets caught, and of ordinary values harmed."""
    chance = random.Random(0)
    for title, groups in (("caught", held_out.SECRETS), ("harmed", held_out.ORDINARY)):
        shares = []
        for group, cases in groups.items():
            for template, draw in cases:
                gone = sum(_goes(template, draw(chance), title) for _ in range(_DRAWS)) / _DRAWS
                shares.append(gone)
                if listing and gone != (title == "caught"):
                    click.echo(f"    {gone:4.0%} {template!r}")
            share = sum(shares[-len(cases) :]) / len(cases)
            click.echo(f"{title} in {group}: {share:.0%} of {len(cases)} cases")
        click.echo(f"{title} in all: {sum(shares) / len(shares):.1%} of {len(shares)} cases")


def _goes(template: str, value: str, title: str) -> bool:
    """A secret is caught if neither end of it is left. Any change harms an ordinary text."""
    text = template.replace("§", value)
    redacted = Redactor(Rules()).text(text, "out")
    if title == "harmed":
        return redacted != text
    return value[:6] not in redacted and value[-6:] not in redacted


@main.command("source")
def measure_source() -> None:
    """What redaction does to each file of this Python's standard library."""
    counts = Counter()
    for path in source.library():
        outcome, damage = source.outcome(path)
        counts[outcome] += 1
        if damage:
            click.echo(f"{path}:{damage.strip()}")
    for outcome, count in counts.most_common():
        click.echo(f"{outcome}: {count:,}")


@main.command("gitleaks")
@click.argument("path", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def measure_gitleaks(path: Path) -> None:
    """Which of the key formats in a gitleaks.toml are known."""
    found = dict(gitleaks.formats(path))
    click.echo(f"{sum(found.values())} of {len(found)} formats are redacted. The others:")
    click.echo(" ".join(name for name, known in found.items() if not known))


if __name__ == "__main__":
    main()
