"""What the agents beside this file share. It is copied next to each of them."""

import json
import os
import secrets
from dataclasses import dataclass, field

import httpx2

from otel_replay import replayable

CASES = {}
PRODUCTION = "PRODUCTION" in os.environ


def case(function=None, *, given=None):
    """`given(name)` runs in production before the run, and the run gets that fresh name."""
    if function is None:
        return lambda function: case(function, given=given)
    CASES[function.__name__] = replayable(function), given
    return CASES[function.__name__][0]


def script(*turns):
    """A prompt that has the model make these calls, turn by turn: `{tool: arguments}`."""
    calls = [list(turn.items()) if isinstance(turn, dict) else turn for turn in turns]
    return json.dumps(calls)


def live(what):
    """Stands for a side effect. It leaves a mark, and never gives the same answer twice."""
    with open("live.log", "a") as log:
        print(what, file=log)
    return f"{what} {secrets.token_hex(4)}"


class Billing:
    """A client of the application's own, with a key and a connection that it opens late."""

    def __init__(self):
        self.signer = dict(os.environ).get("SIGNER", "none on this machine")
        self.charges = 0
        self.http = None

    def charge(self):
        self.http = self.http or httpx2.Client()
        self.charges += 1


@dataclass
class Shop:
    billing: Billing = field(default_factory=Billing)
    dsn: str = os.environ.get("SIGNER", "local")
    http: httpx2.Client = field(default_factory=lambda: _SHARED)
    cart: list = field(default_factory=list)
    total: int = 0
    catalogue: list = field(default_factory=list)

    def buy(self, item):
        self.cart.append(live(item))
        self.total += 1
        self.billing.charge()
        return "bought"

    def summary(self):
        return [self.cart, self.total, self.billing.charges]


_SHARED = httpx2.Client()


class ToLoopback(httpx2.AsyncHTTPTransport):
    """Lets a client keep the vendor's host name, while every request goes to the test's server."""

    async def handle_async_request(self, request):
        server = httpx2.URL(os.environ["SERVER"])
        request.url = request.url.copy_with(scheme="http", host=server.host, port=server.port)
        return await super().handle_async_request(request)
