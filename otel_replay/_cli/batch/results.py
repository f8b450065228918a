"""Collects a batch's results, and sums them up for the terminal and as JSON."""

import shlex
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import click

from otel_replay._cli import outcome
from otel_replay._cli.batch.gathering import Found
from otel_replay._cli.batch.workers import Result, Workers, failure
from otel_replay._cli.output import tell
from otel_replay._cli.watch.watches import place_text, value_text
from otel_replay._core.errors import TapeError
from otel_replay._core.text import plural, printable

# A batch has the status of its worst run. "error" is for a run that could not be started.
_WORST_FIRST = ("diverged", "error", "unusable", "partial", "altered", "reproduced")
_COLOURS = {"reproduced": "green", "altered": "yellow", "partial": "yellow"}
_LISTED = 5


def replay_all(runs: Iterable[Found], workers: Workers) -> list[Result]:
    results: list[Result] = []
    for origin, run in runs:
        began = time.monotonic()
        if isinstance(run, TapeError):
            result = {"trace_id": "", "run": "", "entry": "", **failure("unusable", str(run))}
        else:
            result = {"trace_id": run.trace_id, "run": run.run, **workers.replay(run)}
        results.append({"file": origin, **result, "seconds": round(time.monotonic() - began, 3)})
        status = click.style(f"{result['status']:<10}", fg=_COLOURS.get(result["status"], "red"))
        click.echo(f"{len(results):>5}  {status}  {printable(label(results[-1]))}", err=True)
    if not results:
        raise TapeError("No run to replay. `otel-replay find` lists the runs that there are.")
    if sys.stderr.isatty():
        tell("")
    return results


def label(result: Result) -> str:
    """What names the run on a command line."""
    if not result["run"]:
        return str(result["file"])
    file = f" --file {shlex.quote(result['file'])}" if result["file"] else ""
    return f"{result['trace_id']} --run {result['run']}{file}"


def status_of(results: list[Result]) -> str:
    return min((str(result["status"]) for result in results), key=_WORST_FIRST.index)


def exit_code(results: list[Result], strict: bool) -> int:
    return outcome.exit_code(status_of(results), list(_all(results, "unverified")), strict)


def _all(results: list[Result], name: str) -> Counter[str]:
    """Each line of the list of that name, with the number of runs that have it."""
    return Counter(line for result in results for line in result.get(name, ()))


def _counts(results: list[Result]) -> dict[str, int]:
    counts = Counter(result["status"] for result in results)
    return {status: counts[status] for status in reversed(_WORST_FIRST)}


def _groups(results: list[Result], status: str) -> list[list[Result]]:
    """Divergences by their line, and the rest by their reason. The largest group comes first."""
    groups: dict[object, list[Result]] = {}
    for result in results:
        if result["status"] == status:
            divergence = result.get("divergence", {})
            place = divergence.get("file") and (divergence["file"], divergence["line"])
            key = place or divergence.get("message") or result.get("reason")
            groups.setdefault(key, []).append(result)
    return sorted(groups.values(), key=len, reverse=True)


def batch_json(results: list[Result]) -> dict[str, Any]:
    place = ("file", "line", "function", "code")
    groups = [
        {
            **{name: group[0]["divergence"][name] for name in place},
            "runs": [{name: result[name] for name in ("trace_id", "run")} for result in group],
        }
        for group in _groups(results, "diverged")
    ]
    runs = [{name: value for name, value in each.items() if name != "text"} for each in results]
    return {
        "status": status_of(results),
        "counts": _counts(results),
        "unverified": list(_all(results, "unverified")),
        "groups": groups,
        "runs": runs,
    }


def _watched(results: list[Result]) -> Iterator[str]:
    """Under each expression, a line for each value with its run."""
    lines: dict[str, list[str]] = {}
    for result in results:
        run = f"{result['trace_id']} --run {result['run']}"
        for found in result.get("watches", ()):
            line = f"  {run}  step {found['step']:<3} {value_text(found)}"
            lines.setdefault(place_text(found), []).append(line)
    for place, values in lines.items():
        yield from (click.style(place, fg="cyan", bold=True), *values, "")
    remarks = [(n, count) for n, count in _all(results, "notes").items() if n.startswith("--watch")]
    for note, count in remarks:
        yield from (printable(f"{plural(count, 'run')}: {note}"), "")


def summary(results: list[Result]) -> Iterator[str]:
    yield from _watched(results)
    for status in _WORST_FIRST[:-1]:
        for group in _groups(results, status):
            divergence = group[0].get("divergence", {})
            at = f" at {divergence['file']}:{divergence['line']}" if divergence.get("file") else ""
            verb = "could not be replayed" if status == "error" else status
            title = printable(f"{plural(len(group), 'run')} {verb}{at}")
            yield click.style(title, fg=_COLOURS.get(status, "red"), bold=True)
            yield from (printable(f"  {label(result)}") for result in group[:_LISTED])
            if len(group) > _LISTED:
                yield f"  and {len(group) - _LISTED:,} more (--json lists all)"
            yield ""
            yield from (printable(f"  {line}").rstrip() for line in group[0]["text"].split("\n"))
            yield ""
    for name, title in outcome.LISTS.items():
        if found := _all(results, name).most_common():
            yield click.style(title, fg="yellow", bold=True)
            lines = [f"{plural(count, 'run')}: {line}" for line, count in found]
            yield from (printable(f"  {line}") for line in outcome.first_few(lines))
            yield ""
    counts = ", ".join(f"{count:,} {status}" for status, count in _counts(results).items() if count)
    doubted = sum(bool(result["unverified"]) for result in results)
    doubts = f"; {doubted:,} with something unverified" * bool(doubted)
    yield click.style(f"{plural(len(results), 'run')}: {counts}{doubts}.", bold=True)
