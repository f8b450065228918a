"""Runs that a signal handler interrupts: at each place in turn, or by a timer at random."""

import dataclasses
import gc
import logging
import random
import signal
import sys
import time
import traceback
import uuid
from datetime import datetime

import httpx
from opentelemetry import context, trace

from otel_replay import replayable, tool
from otel_replay._run import FLOW


class SoftTimeLimitExceeded(ValueError, TimeoutError):
    """It fits most `except` clauses at once."""


@dataclasses.dataclass
class Order:
    number: int
    placed: datetime


class _Events(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __iter__(self):
        return iter([b'data: {"choices": [{"delta": {"content": "Hi"}}]}\n\n', b"data: [DONE]\n\n"])

    async def __aiter__(self):
        for chunk in self:
            yield chunk


def _respond(request):
    return httpx.Response(200, headers={"content-type": "text/event-stream"}, stream=_Events())


CLIENT = httpx.Client(transport=httpx.MockTransport(_respond))
ASYNC_CLIENT = httpx.AsyncClient(transport=httpx.MockTransport(_respond))
URL = "http://localhost/v1/chat/completions?a=1"


@tool
def look_up(order, note):
    return {"order": order, "text": '{"password": "hunter2hunter2"} {no json', "note": note}


@tool
def pages():
    yield "one"
    yield "two"


@tool
async def ask(question):
    return question


@replayable
def blocking():
    found = look_up(Order(random.randrange(9), datetime.now()), str(uuid.uuid4()))
    time.sleep(0)
    response = CLIENT.post(URL, json={"model": "m"})
    return found, list(pages()), response.text


@replayable
async def awaiting():
    answer = await ask(time.time())
    response = await ASYNC_CLIENT.post(URL, json={"model": "m"})
    return answer, response.text


@replayable
def yielding():
    yield look_up(1, "")


def _without_a_loop():
    """An event loop only logs what is raised in its own code, with or without us."""
    for _ in awaiting().__await__():
        pass


CALLS = {"blocking": blocking, "awaiting": _without_a_loop, "yielding": lambda: list(yielding())}
raised, tried = [], set()


def _handler(number, frame):
    places = [f"{each.f_globals['__name__']}:{line}" for each, line in traceback.walk_stack(frame)]
    raised.append(SoftTimeLimitExceeded(*places[:8]))
    raised[-1].in_our_work = _is_for_us(frame)
    raise raised[-1]


def _attempt(call, arm, disarm):
    """What is wrong afterwards, if anything, and the trace's id."""
    raised.clear()
    caught = []
    with trace.get_tracer("test").start_as_current_span("attempt") as span:
        before = FLOW.get(), context.get_current()
        try:
            try:
                arm()
                call()
            finally:
                disarm()
        except Exception as error:
            caught.append(error)
        after = FLOW.get(), context.get_current()
    is_lost = caught != raised and not (raised and _others_caught(raised[0]))
    wrong = "lost" if is_lost else "context" if after != before else ""
    return wrong, f"{span.get_span_context().trace_id:032x}"


def _others_caught(error):
    """httpx and the standard library have `except ValueError` too, with or without us."""
    catcher = error.__traceback__.tb_frame.f_globals["__name__"]
    return not (error.in_our_work or catcher.startswith(("otel_replay", "opentelemetry", __name__)))


def _is_for_us(frame):
    """Whether this code runs only because of recording."""
    while frame is not None:
        module = frame.f_globals["__name__"]
        if module.startswith(("otel_replay.", "httpx", __name__)):
            return module.startswith("otel_replay.")
        frame = frame.f_back
    return False


def at_each_place(name, every=1):
    """Python runs handlers as a function starts and after a call into C."""
    signal.signal(signal.SIGALRM, _handler)
    logging.getLogger("opentelemetry.context").disabled = True  # As dictConfig leaves it.
    call, found = CALLS[name], []

    def profile(frame, event, function):
        starts = event == "call" and not frame.f_code.co_flags & 0x2A0  # No generator.
        # From 3.14, a profiler sees `with` take a lock, but still no handler runs there.
        returns = event == "c_return" and function.__name__ != "__enter__"
        if (starts or returns) and not raised:
            place = frame.f_code, frame.f_lasti
            if place not in tried and _is_for_us(frame):
                tried.add(place)
                if len(tried) % every == 0:
                    signal.raise_signal(signal.SIGALRM)

    call()
    while not found or raised:
        wrong, trace_id = _attempt(
            call, lambda: sys.setprofile(profile), lambda: sys.setprofile(None)
        )
        found.append([wrong and [wrong, *raised[0].args], trace_id])
    return found


def at_random(times):
    signal.signal(signal.SIGALRM, _handler)
    moments, found = random.Random(0), []
    start = time.perf_counter()
    for _ in range(5):
        blocking()
    length = (time.perf_counter() - start) / 5
    gc.freeze()
    for _ in range(times):
        # An interrupted attempt may leave an open file, and Python drops what is raised while the
        # collector closes that.
        gc.collect()
        delay = moments.uniform(1e-6, length)
        wrong, trace_id = _attempt(
            blocking,
            lambda delay=delay: signal.setitimer(signal.ITIMER_REAL, delay),
            lambda: signal.setitimer(signal.ITIMER_REAL, 0),
        )
        found.append([wrong and [wrong, *raised[0].args], trace_id, bool(raised)])
    return found
