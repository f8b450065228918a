"""A tape as one HTML page. It holds its data as JSON, which its script only ever sets as text."""

import base64
import hashlib
import html
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from importlib.resources import files
from typing import Any, Protocol

from otel_replay._core import http
from otel_replay._core import spans as names
from otel_replay._core.content import Content, content_of, response_body, stored_arguments
from otel_replay._core.content_coding import decoded
from otel_replay._core.conversation import History
from otel_replay._core.diff import Shown
from otel_replay._core.divergence import Divergence
from otel_replay._core.tape import Event, Tape, fixed_zone
from otel_replay._core.text import printable
from otel_replay._core.values import as_written
from otel_replay._report.as_json import outcome_json
from otel_replay._report.listing import obstacle, prospect
from otel_replay._report.packing import Packer, exact_text
from otel_replay._report.panels import panels_of
from otel_replay._report.said import answered, said
from otel_replay._report.values import (
    answer_line,
    call_line,
    causes_of,
    code_text,
    has_failed,
    raised_lines,
    read_text,
)

GENERATOR = '<meta name="generator" content="otel-replay">'

_MOST_BINARY = 2**20
_MOST_OF_STREAMS = 4 * 2**20
"""Bytes of raw streams on one page. A raw stream is some fifty times as long as its text."""
_MOST_VALUES_OF_A_SITE = 20
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
{generator}
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
{body}<script type="application/json" id="tape" data-root="{root}">{data}</script>
<script>{script}</script>
</html>
"""


class Findings(Protocol):
    """What the page shows of a replay's report."""

    divergence: Divergence | None
    reason: str
    changes: list[str]
    unverified: list[str]
    live_calls: list[str]
    notes: list[str]
    watches: list[dict[str, Any]] | None

    @property
    def status(self) -> str: ...


def render(
    tapes: Sequence[Tape],
    report: Findings | None = None,
    conversation: str = "",
    gaps: Sequence[str] = (),
) -> str:
    """One run, or all those of a conversation, oldest first. `report` is of a single run."""
    packer, events = Packer(), _Events()
    # Packed one by one, so that the requests are never in memory together.
    runs = [_run(tape) | {"events": [*map(packer.add, events.of(tape))]} for tape in tapes]
    whole = {"runs": runs, "conversation": conversation, "gaps": gaps}
    root = packer.add(whole | {"replay": report and _replay(report)})
    style = _asset("page.css")
    script = "\n".join(map(_asset, ("values.js", "details.js", "summary.js", "page.js")))
    title = conversation or f"{tapes[0].entry} · {tapes[0].trace_id[:8]}"
    return _PAGE.format(
        generator=GENERATOR,
        policy=f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "img-src data:; media-src data:; base-uri 'none'; form-action 'none'; "
        "require-trusted-types-for 'script'",
        title=html.escape(printable(title)),
        style=style,
        body=_asset("body.html"),
        root=root,
        data=packer.script_text(),
        script=script,
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _run(tape: Tape) -> dict[str, Any]:
    started = datetime.fromtimestamp(tape.header["started"] // 10**9, fixed_zone(tape))
    outcome = outcome_json(tape)
    if tape.outcome and "result" in outcome and not tape.yields:
        outcome["result"] = as_written(tape.outcome.data)
    elif tape.yields and "result" in outcome:
        outcome["result"] = [*map(as_written, tape.yields)]
    return {
        "entry": tape.entry,
        "trace": tape.trace_id,
        "id": tape.run_id,
        "started": f"{started:%Y-%m-%d %H:%M:%S %Z}",
        "took": tape.outcome and tape.outcome.at_ms,
        "arguments": stored_arguments(tape, "arguments", as_written),
        "state": stored_arguments(tape, "state", as_written),
        "changed": {name: as_written(data) for name, data in tape.changed.items()},
        "said": said(tape),
        "answered": answered(tape),
        "code": code_text(tape),
        "outcome": outcome,
        "causes": raised_lines(tape),
        "flag": str(tape.labels.get(names.FLAG, "")) if tape.labels.get(names.FLAGGED) else None,
        "obstacle": obstacle(tape)[0],
        "prospect": prospect(tape),
        "leaks": [leak._asdict() for leak in tape.leaks],
        "notes": tape.notes,
        "environment": {**tape.header["environment"], "time zone": tape.header["zone"]},
        "libraries": _library_reads(tape),
    }


def _library_reads(tape: Tape) -> dict[str, list[str]]:
    sites: dict[str, list[str]] = {}
    counts: Counter[str] = Counter()
    for read in tape.reads:
        if read.role == "library" and read.kind != "timer":
            site = f"{read.name.partition('/')[0]} in {read.site}"
            counts[site] += 1
            if counts[site] <= _MOST_VALUES_OF_A_SITE:
                sites.setdefault(site, []).append(
                    read_text(read.name, read.value, fixed_zone(tape))
                )
    for site, values in sites.items():
        if more := counts[site] - len(values):
            values.append(f"and {more:,} more")
    return sites


class _Events:
    """The page's data for each event. A run's first request carries on from the run before."""

    def __init__(self) -> None:
        self._history, self._count, self._room_for_streams = History(), 0, _MOST_OF_STREAMS

    def of(self, tape: Tape) -> Iterator[dict[str, Any]]:
        for event in tape.events:
            self._count += 1
            yield {
                "step": event.step,
                "kind": event.kind,
                "parent": event.parent,
                "start": event.start_ms,
                "end": event.end_ms,
                **(_read(event, tape) if event.place else self._call(event)),
            }

    def _call(self, event: Event) -> dict[str, Any]:
        content = content_of(event)
        name, given = call_line(event, content)
        errors = [step.data for step in event.steps if step.type == "error"]
        shown = {
            "name": name,
            "given": given,
            "answer": answer_line(event, content),
            "digest": bool(event.body.digest),
            "answered": bool(event.steps),
            "error": event.error,
            "causes": causes_of(errors[-1]) if errors else [],
            "failed": bool(event.error) or has_failed(event, content),
        }
        if not event.request:
            return shown | {"panels": [each._asdict() for each in panels_of(event)]}
        return shown | self._exchange(event, content) | self._conversation(content)

    def _exchange(self, event: Event, content: Content) -> dict[str, Any]:
        request, response = _without_bulk(content.input), _without_bulk(content.output)
        if event.request and not event.body.digest:
            coding = http.header(event.request.headers, "content-encoding")
            request["exact"] = exact_text(decoded(event.body.read(), coding))
        if content.prompt:  # Its messages and settings say it all.
            del request["body"]
        if event.steps and event.steps[0].type == "head":
            body = response_body(event)
            if not content.streamed or len(body) <= self._room_for_streams:
                self._room_for_streams -= len(body) * bool(content.streamed)
                response["exact"] = exact_text(body)
        how = {"streamed": content.streamed, "failure": content.failure}
        return {"request": request, "response": response, **how}

    def _conversation(self, content: Content) -> dict[str, Any]:
        prompt, reply = content.prompt, content.reply
        shown: dict[str, Any] = {"reply": reply._asdict()} if reply else {}
        if prompt:
            seen = self._history.add(self._count, prompt.messages, reply.messages if reply else ())
            shown["prompt"] = {**prompt._asdict(), **seen._asdict()}
        return shown


def _read(event: Event, tape: Tape) -> dict[str, Any]:
    value = read_text(event.name, event.output, fixed_zone(tape))
    name = event.name.partition("/")[0]
    return {"name": name, "place": event.place, "answer": value, "output": event.output}


def _without_bulk(message: Any) -> Any:
    if isinstance(message, dict) and len(message.get("body_base64", "")) > _MOST_BINARY:
        size = len(message["body_base64"]) * 3 // 4
        note = Shown(f"({size:,} bytes; `otel-replay show --json` has them)")
        return message | {"body_base64": note}
    return message


def _replay(report: Findings) -> dict[str, Any]:
    return {
        "status": report.status,
        "divergence": report.divergence and _divergence(report.divergence),
        "reason": report.reason,
        "changes": report.changes,
        "unverified": report.unverified,
        "live_calls": report.live_calls,
        "notes": report.notes,
        "watches": report.watches or [],
    }


def _divergence(divergence: Divergence) -> dict[str, Any]:
    return divergence.as_json() | {
        "differences": [[each.path, each.places()] for each in divergence.differences[:100]],
        "environment": [[name, [[*map(str, sides)]]] for name, *sides in divergence.environment],
    }
