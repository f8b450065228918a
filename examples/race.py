"""Three suppliers race under a deadline, and the first quote wins. Replay brings the race back.

python examples/race.py                          # another winner on most runs
otel-replay replay race.jsonl --app examples/race.py   # that run's winner, every time
"""

import asyncio
import random
from pathlib import Path

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from otel_replay import FileSpanExporter, ReplaySpanProcessor, replayable, tool


@tool
async def quote(supplier: str) -> int:
    await asyncio.sleep(random.uniform(0.01, 0.1))
    return random.randint(90, 120)


@replayable
async def buy() -> list[str]:
    happened = []

    async def ask(supplier: str) -> None:
        try:
            price = await asyncio.wait_for(quote(supplier), timeout=0.07)
        except TimeoutError:
            happened.append(f"{supplier} timed out")
        else:
            # The bug: whoever answers first gets the order, whatever the price.
            happened.append(
                f"{supplier} offered {price}" if happened else f"paid {supplier} {price}"
            )

    await asyncio.gather(ask("north"), ask("east"), ask("south"))
    return happened


if __name__ == "__main__":
    Path("race.jsonl").unlink(missing_ok=True)
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(FileSpanExporter("race.jsonl")))
    provider.add_span_processor(ReplaySpanProcessor(instrument_httpx=True))
    trace.set_tracer_provider(provider)
    print(*asyncio.run(buy()), sep="\n")
