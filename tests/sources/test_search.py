"""Searching a real Jaeger, with each of two stores and through each version of its API."""

import time
from itertools import islice
from types import SimpleNamespace

import httpx
import pytest

from otel_replay._core.errors import TapeError
from otel_replay._sources import Query, Source, search
from tests.services.runs import Run, send

SECOND = 10**9
STORES = {
    "badger": None,
    "memory": "extensions::jaeger_storage::backends: {other: {memory: {max_traces: 10000}}}\n"
    "extensions::jaeger_query::storage::traces: other\n"
    "exporters::jaeger_storage_exporter::trace_storage: other",
}


@pytest.fixture(scope="module", params=STORES)
def world(request, module_services):
    jaeger = module_services.jaeger(overrides=STORES[request.param])
    start = (time.time_ns() // SECOND - 600) * SECOND
    chats = [
        Run(steps=1, start_ns=start + n * SECOND, request={"user.id": f"u{n % 10}"})
        for n in range(50)
    ]
    together = [
        Run(steps=1, service="batch", entry="jobs:sweep", start_ns=start) for _ in range(25)
    ]
    gateway = Run(service="gateway", request={"tenant": 7}, start_ns=start)
    behind = Run(entry="myapp:Bot.reply", parent=gateway.root, start_ns=start + 60 * SECOND)
    killed = Run(service="batch", start_ns=start + 70 * SECOND)
    # Arrival order is not the order in which they started.
    runs = [*chats[::2], *together, behind, *chats[1::2]]
    send(jaeger, [s for run in runs for s in run.spans] + gateway.spans[-1:] + killed.spans[:2])
    return SimpleNamespace(**locals())


@pytest.fixture(params=["both", "v1", "v3"])
def find(request, world, serve):
    hidden = {"v1": "/api/v3/", "v3": ("/api/traces", "/api/services", "/api/operations")}
    with httpx.Client(base_url=world.jaeger.query_url) as client:

        def relay(path):
            if path.startswith(hidden.get(request.param, ())):
                return 404, "404 page not found"
            response = client.get(path)
            return response.status_code, response.content

        server = serve(relay)

        def run(take=None, **query):
            found = islice(search(Source(jaeger=server.url), Query(**query)), take)
            return [trace[0].trace_id for trace in found]

        run.requests = server.requests
        yield run


def ids(runs):
    return [run.trace_id for run in runs]


def test_it_pages_past_the_limit_newest_first(find, world):
    assert find(service="agent", entry="run_agent", limit=5) == ids(reversed(world.chats))


def test_it_asks_only_for_what_is_taken(find, world):
    assert find(take=3, service="agent", entry="run_agent") == ids(world.chats[:-4:-1])
    for_three = len(find.requests)
    find(service="agent", entry="run_agent")
    assert for_three < len(find.requests) - for_three


def test_all_services_with_killed_runs_and_runs_that_start_together(find, world):
    found = find()
    assert found[:2] == ids([world.killed, world.behind])
    assert sorted(found[2:]) == sorted(ids(world.chats + world.together))


def test_by_attribute_on_any_span(find, world):
    assert find(attributes={"user.id": "u3"}) == ids(world.chats[43::-10])
    labels = {"otel_replay.status": "ok", "tenant": "7"}
    assert find(service="agent", entry="reply", attributes=labels) == ids([world.behind])


def test_by_time(find, world):
    window = {"since_ns": world.start + 10 * SECOND, "until_ns": world.start + 12 * SECOND}
    assert find(**window) == ids(world.chats[12:9:-1])


def test_an_unknown_service_gets_the_known_ones(find):
    with pytest.raises(TapeError, match="It has: 'agent', 'batch', 'gateway'"):
        find(service="agnet")
