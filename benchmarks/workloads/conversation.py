"""An agent on the OpenAI SDK whose conversation grows by 2,000 characters a step."""

import gc
import hashlib
import json
import re
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import openai
from openai.resources.chat.completions import completions

from benchmarks.contenders import active
from benchmarks.text import manual, passages
from benchmarks.worker import give_way

SYSTEM = "You answer questions about Python."
KEPT_MESSAGES = 21

contender = active()
client = openai.OpenAI(base_url=f"{contender.url}/v1", api_key="stand-in-" + "key", max_retries=0)
questions = passages()[::2]
marks: list[float] = []
histories: list[list[Any]] = []
walking = 0.0
taking_turns = False


def _timed(walk: Any) -> Any:
    # The SDK's walk over its parameters is most of its cost and of the noise, and is the same
    # work under every recorder. So it runs, but on a clock of its own.
    def timed(*args: Any, **kwargs: Any) -> Any:
        global walking
        start = time.thread_time()
        try:
            return walk(*args, **kwargs)
        finally:
            walking += time.thread_time() - start

    return timed


completions.maybe_transform = _timed(completions.maybe_transform)


def _mark() -> None:
    marks.append(time.process_time() - walking)


@contender.tool
def look_up(step: int) -> str:
    return questions[step]


@contender.entry
def converse(steps: int, shape: str, walk: bool) -> str:
    histories[:] = [[] for _ in range(2 if shape == "interleaved" else 1)]
    asked = manual()[::2] if shape == "manual" else questions
    for step in range(steps):
        history = histories[step % len(histories)]
        question = look_up(step) if shape == "tool" else asked[step]
        history.append({"role": "user", "content": question})
        system = f"It is {datetime.now(UTC).isoformat()}. {SYSTEM}" if shape == "time" else SYSTEM
        sent = history[-KEPT_MESSAGES:] if shape == "trimmed" else history
        messages = [{"role": "system", "content": system}, *sent]
        # extra_body gives the same bytes on the wire without the walk.
        how = {"messages": messages} if walk else {"extra_body": {"messages": messages}}
        answer = client.chat.completions.create(model="stand-in", **{"messages": [], **how})
        history.append({"role": "assistant", "content": answer.choices[0].message.content})
        _mark()
        if taking_turns:
            give_way()
    return hashlib.sha256(f"{answer.id} {histories[0][-1]}".encode()).hexdigest()


def _begin() -> None:
    global walking
    # Otherwise a run now and then pays for a full collection of all that was ever imported.
    gc.collect()
    gc.freeze()
    walking = 0.0
    marks.clear()
    _mark()


def record(steps: int, walk: bool = True) -> dict[str, Any]:
    global taking_turns
    taking_turns = True
    with tempfile.TemporaryDirectory() as folder:
        _begin()
        contender.record(Path(folder), lambda: converse(steps, "growing", walk))
        _mark()
    return {"marks": marks, "walk": walking}


def save(folder: str, steps: int, shape: str = "growing", walk: bool = True) -> str:
    return contender.save(Path(folder), lambda: converse(steps, shape, walk))


def replay(folder: str, steps: int, options: dict[str, Any]) -> dict[str, Any]:
    _begin()
    start = time.process_time()
    result = contender.replay(
        Path(folder), converse, lambda: converse(steps, "growing", True), **options
    )
    return {"result": result, "cpu": time.process_time() - start, "walk": walking}


def weigh() -> dict[str, Any]:
    """The last saved run's attribute text, and the zstd size of all that was said in it."""
    import zstandard

    text: Counter[str] = Counter()
    for span in contender.spans:
        for holder in (span, *span.events):
            for key, value in holder.attributes.items():
                text[re.sub(r"\.\d+$", ".N", key)] += len(f"{key}{value}".encode())
    said = json.dumps(histories, ensure_ascii=False, separators=(",", ":")).encode()
    return {"text": text, "spans": len(contender.spans), "zstd": len(zstandard.compress(said, 3))}


def without_server(steps: int) -> float:
    """The SDK's own work, which every replay at the level of HTTP has to do again."""
    global client
    import httpx2

    from benchmarks.server import completion

    bodies = iter([json.dumps(completion(text, 1)).encode() for text in passages()[1::2]])
    headers = {"content-type": "application/json"}
    canned = httpx2.MockTransport(
        lambda _: httpx2.Response(200, headers=headers, content=next(bodies))
    )
    client = client.with_options(http_client=httpx2.Client(transport=canned))
    _begin()
    start = time.process_time()
    converse(steps, "growing", True)
    return time.process_time() - start
