"""A tape as one HTML page. It holds its data as JSON, which its script only ever sets as text."""

import base64
import hashlib
import html
from collections import Counter
from datetime import datetime, timedelta, timezone
from importlib.resources import files
from typing import Any, Protocol

from otel_replay._core import spans as names
from otel_replay._core.content import Content, content_of, stored_arguments
from otel_replay._core.conversation import History
from otel_replay._core.divergence import Divergence
from otel_replay._core.tape import Event, Tape
from otel_replay._core.text import printable
from otel_replay._core.values import fields_of
from otel_replay._report.as_json import outcome_json
from otel_replay._report.listing import obstacle
from otel_replay._report.packing import Packer
from otel_replay._report.values import answer_line, call_line, read_text

GENERATOR = '<meta name="generator" content="otel-replay">'

_MOST_BINARY = 2**20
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

    @property
    def status(self) -> str: ...


def render(tape: Tape, report: Findings | None = None) -> str:
    packer, history = Packer(), History()
    # Packed one by one, so that the requests are never in memory together.
    events = [packer.add(_event(event, tape, history)) for event in tape.events]
    root = packer.add({"run": _run(tape), "events": events, "replay": report and _replay(report)})
    style = _asset("page.css")
    script = "\n".join(map(_asset, ("values.js", "details.js", "page.js")))
    return _PAGE.format(
        generator=GENERATOR,
        policy=f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
        title=html.escape(printable(f"{tape.entry} · {tape.trace_id[:8]}")),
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


def _zone(tape: Tape) -> timezone:
    return timezone(timedelta(seconds=tape.header["offset"]))


def _run(tape: Tape) -> dict[str, Any]:
    started = datetime.fromtimestamp(tape.header["started"] // 10**9, _zone(tape))
    outcome = outcome_json(tape)
    if tape.outcome and "result" in outcome and not tape.yields:
        outcome["result"] = fields_of(tape.outcome.data)
    return {
        "entry": tape.entry,
        "trace": tape.trace_id,
        "id": tape.run_id,
        "started": f"{started:%Y-%m-%d %H:%M:%S %Z}",
        "took": tape.outcome and tape.outcome.at_ms,
        "arguments": stored_arguments(tape),
        "state": stored_arguments(tape, "state"),
        "outcome": outcome,
        "flag": str(tape.labels.get(names.FLAG, "")) if tape.labels.get(names.FLAGGED) else None,
        "obstacle": obstacle(tape),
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
                sites.setdefault(site, []).append(read_text(read.name, read.value, _zone(tape)))
    for site, values in sites.items():
        values += [f"and {counts[site] - len(values):,} more"] * (counts[site] > len(values))
    return sites


def _event(event: Event, tape: Tape, history: History) -> dict[str, Any]:
    shown = {
        "step": event.step,
        "kind": event.kind,
        "parent": event.parent,
        "start": event.start_ms,
        "end": event.end_ms,
    }
    if event.place:
        value = read_text(event.name, event.output, _zone(tape))
        read = {"place": event.place, "answer": value, "output": event.output}
        return {**shown, "name": event.name.partition("/")[0], **read}
    content = content_of(event)
    name, given = call_line(event, content)
    return {
        **shown,
        "name": name,
        "given": given,
        "answer": answer_line(event, content),
        "http": bool(event.request),
        "digest": bool(event.body.digest),
        "answered": bool(event.steps),
        "input": _without_bulk(content.input) if event.request else content.input,
        "output": _without_bulk(content.output) if event.request else content.output,
        "error": event.error,
        "streamed": content.streamed,
        **_conversation(event, content, history),
    }


def _without_bulk(message: Any) -> Any:
    if isinstance(message, dict) and len(message.get("body_base64", "")) > _MOST_BINARY:
        size = len(message["body_base64"]) * 3 // 4
        return message | {"body_base64": f"({size:,} bytes; `otel-replay show --json` has them)"}
    return message


def _conversation(event: Event, content: Content, history: History) -> dict[str, Any]:
    prompt, reply = content.prompt, content.reply
    shown: dict[str, Any] = {"reply": reply._asdict()} if reply else {}
    if prompt:
        seen = history.add(event.step, prompt.messages, reply.messages if reply else ())
        shown["prompt"] = {**prompt._asdict(), **seen._asdict()}
    return shown


def _replay(report: Findings) -> dict[str, Any]:
    return {
        "status": report.status,
        "divergence": report.divergence and _divergence(report.divergence),
        "reason": report.reason,
        "changes": report.changes,
        "unverified": report.unverified,
        "live_calls": report.live_calls,
        "notes": report.notes,
    }


def _divergence(divergence: Divergence) -> dict[str, Any]:
    return divergence.as_json() | {
        "differences": [[each.path, *each.excerpts()] for each in divergence.differences[:100]],
        "environment": [[*map(str, each)] for each in divergence.environment],
    }
