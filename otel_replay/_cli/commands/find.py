"""`otel-replay find`."""

import sys
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import click

from otel_replay._cli.filters import selects_runs
from otel_replay._cli.output import print_json, tell
from otel_replay._cli.query import RunQuery, is_flagged, matching_runs
from otel_replay._cli.tapes import Tapes, searches_tapes
from otel_replay._core import spans as names
from otel_replay._core.diff import brief
from otel_replay._core.text import plural, printable
from otel_replay._integrations.kinds import serves_requests
from otel_replay._report.listing import examine
from otel_replay._report.values import arguments_text, request_line
from otel_replay._sources.loading import first_span, status_of
from otel_replay._wire.parts import RunSpans

_LIMIT = 20
_SAID = 100
_WILL, _MAY = "will replay", "may replay"


@click.command("find")
@selects_runs
@searches_tapes
def command(query: RunQuery, tapes: Tapes, as_json: bool) -> None:
    """List recorded runs, and say of each whether it will replay.

    Searches a trace store or an archive (--file), newest first. Lists 20 runs unless --limit says
    otherwise. Without --since, most stores are asked for the last 30 days.

    \b
    Example:
      otel-replay find --jaeger http://localhost:16686 \\
        --attr user.id=u42 --around 'yesterday 14:30'
    """
    limit = _LIMIT if query.limit is None else query.limit
    runs = matching_runs(tapes.source, replace(query, limit=limit and limit + 1))
    rows = (_row(run, tapes.keys) for run in islice(runs, limit or None))
    if as_json:
        print_json({"runs": list(rows), "more": next(runs, None) is not None})
        return
    count, verdicts = 0, Counter[str]()
    for count, row in enumerate(rows, 1):
        if count == 1 and sys.stdout.isatty():
            started = f"started ({datetime.now().astimezone():%Z})"
            click.secho(f"{'trace':<34}{started:<21}{'status':<12}{'replay':<16}run", dim=True)
        verdicts[_verdict(row)] += 1
        click.echo(_line(row))
    if not count:
        tell(_nothing_found(query))
    else:
        more = " There are more: raise --limit." if next(runs, None) else ""
        doubted = f", and {verdicts[_MAY]:,} may" if verdicts[_MAY] else ""
        tell(f"{plural(count, 'run')}; {verdicts[_WILL]:,} will replay{doubted}.{more}")


def _row(run: RunSpans, keys: list[bytes]) -> dict[str, Any]:
    span = first_span(run)
    return {
        "trace_id": run.trace_id,
        "run": run.run,
        "service": span.service,
        "started": _time(span.start_ns).isoformat(timespec="milliseconds"),
        "duration_ms": round((span.end_ns - span.start_ns) / 1e6, 1) if run.own else None,
        "status": status_of(run),
        "flagged": is_flagged(run),
        "flag": span.attributes.get(names.FLAG),
        "conversation": span.attributes.get(names.CONVERSATION),
        **examine(run, keys),
    }


def _time(nanoseconds: int) -> datetime:
    return datetime.fromtimestamp(nanoseconds / 1e9, UTC)


def _verdict(row: dict[str, Any]) -> str:
    if row["replayable"]:
        return _MAY if row["detail"] else _WILL
    return "needs a key" if row["reason"] == "encrypted" else f"no: {row['reason']}"


def _line(row: dict[str, Any]) -> str:
    started = datetime.fromisoformat(row["started"]).astimezone()
    verdict = _verdict(row)
    given = "" if row["arguments"] is None else f"({arguments_text(row['arguments'], 60)})"
    if serves_requests(row["entry"]):
        given = ""  # They are the request's scope, with its headers.
    if row["said"] and (said := brief(row["said"], _SAID)) not in given:
        given = f" {said}"
    name = request_line(row["entry"], row["arguments"]) or row["entry"].rpartition(":")[2]
    cells = [
        f"{row['trace_id']}  {started:%F %T}",
        click.style(f"{printable(row['status']):<10}", fg=None if row["status"] == "ok" else "red"),
        click.style(f"{printable(verdict):<14}", fg="green" if verdict == _WILL else "yellow"),
        printable(f"{row['service']} {name}{given}"),
    ]
    remarks = []
    if row["flagged"]:
        remarks.append(f"flagged: {row['flag']}" if row["flag"] else "flagged")
    if row["conversation"]:
        remarks.append(f"conversation {row['conversation']}")
    if row["detail"]:
        remarks.append(row["detail"])
    # In a pipe a run is one line, for grep and cut.
    gap = "\n    " if sys.stdout.isatty() else "  "
    return gap.join(["  ".join(cells), *(click.style(printable(r), dim=True) for r in remarks)])


def _nothing_found(query: RunQuery) -> str:
    if not query.given:
        return "No recorded runs. `otel-replay doctor` checks that tapes get through your pipeline."
    edges = {"from": query.traces.since_ns, "to": query.traces.until_ns}
    window = "".join(
        f" {word} {_time(at).astimezone():%F %T %Z}" for word, at in edges.items() if at is not None
    )
    return f"No run matches{window}. Try a wider time, or fewer filters."
