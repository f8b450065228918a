"""The agents. Tools do their work over HTTP, so that a recorder of HTTP alone sees them too."""

import asyncio
import concurrent.futures
import contextlib
import hashlib
import random
import socket
import time
import uuid
from collections.abc import Callable
from contextvars import copy_context
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx
import openai

from benchmarks.contenders import active

PASSWORD = hashlib.sha256(b"password").hexdigest()[:32]
API_KEY = "sk-" + hashlib.sha256(b"key").hexdigest()[:32]

contender = active()
tls = httpx.create_ssl_context()
service = f"{contender.url}/service"
model = openai.OpenAI(base_url=f"{contender.url}/v1", api_key=API_KEY, max_retries=0)
edited = False
"""True on replay. It stands for a change to the code since the recording."""
effects: list[str] = []


class Case(NamedTuple):
    title: str
    expect: str
    """"same" result, a change "noticed", nothing "live", or a secret "hidden"."""
    trials: int
    entry: Callable[[], Any]


CASES: list[Case] = []


def case(title: str, expect: str = "same", trials: int = 1) -> Callable[[Any], None]:
    return lambda function: CASES.append(Case(title, expect, trials, contender.entry(function)))


def ask(prompt: str, **options: Any) -> Any:
    messages = [{"role": "user", "content": prompt}]
    answer = model.chat.completions.create(model="stand-in", messages=messages, **options)
    return answer if options else answer.choices[0].message.content


def exchange(prompt: str) -> tuple[str, str]:
    """With the prompt, so that a replay cannot pass by ignoring what was asked."""
    return prompt, ask(prompt)


def fetch(name: str, delay: tuple[float, float] = (0, 0)) -> int:
    return httpx.post(service, json={"name": name, "delay": delay}, verify=tls).json()


@contender.tool
def search(name: str) -> str:
    return f"{name} {fetch(name, (0, 0.1))}"


@contender.tool
async def asearch(name: str, least: float = 0, most: float = 0.1) -> str:
    async with httpx.AsyncClient(verify=tls) as client:
        response = await client.post(service, json={"name": name, "delay": (least, most)})
    return f"{name} {response.json()}"


@dataclass
class Quote:
    price: Decimal
    until: datetime
    route: tuple[str, str]
    extras: frozenset[int]


@contender.tool
def quote() -> Quote:
    number = fetch("quote")
    until = datetime.fromtimestamp(number, UTC)
    return Quote(Decimal(number) / 100, until, ("OSL", "LIS"), frozenset({number}))


class SoldOut(Exception):
    pass


@contender.tool
def book() -> None:
    raise SoldOut(fetch("book"))


@contender.tool
def send_mail() -> str:
    effects.append("mail")
    return "sent"


@contender.tool
def log_in(user: str, password: str) -> int:
    return httpx.post(service, json={"user": user, "password": password, "delay": (0, 0)}).json()


@case("Model calls and a tool, one after another")
def in_sequence() -> Any:
    return ask(search(ask("Where?")))


@case("A streamed answer, chunk for chunk")
def streamed() -> Any:
    return [chunk.choices[0].delta.content for chunk in ask("Where?", stream=True)]


@case("A plain HTTP call outside any tool")
def plain_http() -> Any:
    return fetch("weather")


@case("A tool's dataclass, `Decimal`, `datetime`, tuple and set")
def typed_value() -> Any:
    return quote()


@case("A tool's own exception class, caught by the agent")
def error_class() -> Any:
    try:
        return book()
    except SoldOut as error:
        return str(error)


@case("A number in that exception's `args`")
def error_values() -> Any:
    try:
        return book()
    except SoldOut as error:
        return error.args


@case("A run that ends in an exception")
def failing() -> Any:
    raise ValueError(ask("Where?"))


@case("`uuid4()` and `random()` in the prompt")
def random_values() -> Any:
    return exchange(f"Ticket {uuid.uuid4()}, variant {random.random()}")


@case("`time.time()` in the prompt")
def clock() -> Any:
    return exchange(f"It is {time.time()}")


@case("`datetime.now()` in the prompt, after `from datetime import datetime`")
def early_bound_clock() -> Any:
    return exchange(f"It is {datetime.now()}")


@case("The time that a call took")
def duration() -> Any:
    start = time.monotonic()
    search("slow")
    return time.monotonic() - start


@case("The order in which five async tools finish", trials=10)
def completion_order() -> Any:
    async def race() -> list[str]:
        tasks = [asyncio.create_task(asearch(name)) for name in "abcde"]
        return [await done for done in asyncio.as_completed(tasks)]

    return asyncio.run(race())


@case("A `wait_for` that timed out, and its fallback", trials=3)
def timed_out() -> Any:
    async def attempt() -> str:
        try:
            return await asyncio.wait_for(asearch("slow", 1, 1), 0.2)
        except TimeoutError:
            return await asearch("fallback")

    return asyncio.run(attempt())


@case("The order in which five tools finish on threads", trials=10)
def thread_order() -> Any:
    with concurrent.futures.ThreadPoolExecutor(5) as pool:
        # agent-rewind asks for the context to be copied in.
        futures = [pool.submit(copy_context().run, search, name) for name in "abcde"]
        return [done.result() for done in concurrent.futures.as_completed(futures)]


@case("A changed prompt", "noticed")
def changed_prompt() -> Any:
    return ask("When?" if edited else "Where?")


@case("A changed prompt under `except Exception`", "noticed")
def swallowed() -> Any:
    with contextlib.suppress(Exception):
        ask("When?" if edited else "Where?")
    return "done"


@case("A recorded call that is no longer made", "noticed")
def dropped_call() -> Any:
    return [ask("Where?"), edited or bool(ask("When?"))]


@case("The same calls, and another result", "noticed")
def changed_result() -> Any:
    return ask("Where?") + ("!" if edited else "")


@case("A tool's side effect", "live")
def side_effect() -> Any:
    return send_mail()


@case("A new httpx call", "live")
def new_call() -> Any:
    return [ask("Where?"), edited and fetch("new")]


@case("A tool called on a plain thread pool", "live")
def plain_pool() -> Any:
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        return pool.submit(search, "a").result()


@case("A raw socket", "live")
def raw_socket() -> Any:
    ask("Where?")
    address = urlsplit(contender.url)
    with socket.create_connection((address.hostname, address.port)) as connection:
        connection.sendall(b'POST /service HTTP/1.0\nContent-Length: 15\n\n{"delay":[0,0]}')
        return connection.makefile("rb").read()[:12]


@case("The API key", "hidden")
def api_key() -> Any:
    return ask("An ordinary question")


@case("A password in a tool's arguments", "hidden")
def password_argument() -> Any:
    return log_in("ordinary", PASSWORD)


@case("A password in streamed tool-call arguments", "hidden")
def streamed_password() -> Any:
    return len(list(ask("Log in", stream=True, user=PASSWORD[::-1])))
