"""Each case behaves one way when recorded and another when CHANGED."""

import asyncio
import contextlib
import json
import os
import socket

import httpx

from otel_replay import replayable, tool

CHANGED = "CHANGED" in os.environ
web = httpx.Client(base_url=os.environ["SERVER"])


def either(recorded, now):
    return now if CHANGED else recorded


@tool
def mail(to, text="hello"):
    return os.urandom(4).hex()


@replayable
def reordered_fields():
    body = either('{"a": 1, "b": {"c": 2, "d": 3}}', '{"b":{"d":3,"c":2},"a":1}')
    headers = {"User-Agent": either("a/1", "a/2"), "Authorization": either("Bearer a", "Bearer b")}
    return web.post(either("/x?p=1&q=2", "/x?q=2&p=1"), content=body, headers=headers).json()


@replayable
def reordered_calls():
    return sorted((to, mail(to)) for to in either(["ann", "bob"], ["bob", "ann"]))


@replayable
def polling():
    return [web.get("/job").json()["fresh"] for _ in range(3)]


def _header(name):
    return lambda: web.put("/doc", headers={name: either("one", "two")}).json()


def _temperature():
    history = [{"role": "user", "content": f"message {n}"} for n in range(50)]
    body = {"model": "small", "messages": history, "temperature": either(0.2, 0.7)}
    return web.post("/v1/chat/completions", json=body).json()["id"]


def _host():
    return web.get(either("/x", "http://127.0.0.1:1/x")).json()


@replayable
def long_prompt():
    prompt = "Be helpful. " * 200 + either("Be brief. ", "Be thorough. ") + "Be kind. " * 200
    web.post("/v1/chat/completions", json={"model": "small", "messages": [{"content": prompt}]})


@replayable
def inserted_message():
    messages = [{"content": text} for text in either("abcd", "abXcd")]
    web.post("/v1/chat/completions", json={"model": "small", "messages": messages})


@replayable
def json_in_a_string():
    mail("ann", json.dumps({"day": either("Monday", "Tuesday"), "room": 4}))


@replayable
def changed_type():
    mail(either(("ann",), ["ann"]))


@replayable
def changed_upload():
    web.post("/upload", files={"file": ("a.txt", either(b"one", b"two"))})


@replayable
def changed_path():
    web.delete(either("/meetings/4", "/meetings/5"))


@replayable
def changed_method():
    web.request(either("GET", "DELETE"), "/meetings/4")


@replayable
def set_order():
    mail(", ".join(either(["ann", "bob", "eve"], ["eve", "ann", "bob"])))


@replayable
def swapped_arguments():
    mail({"from": either("ann", "bob"), "to": either("bob", "ann")})


@replayable
def one_call_more():
    for _ in range(either(1, 2)):
        mail("ann")


@replayable
def cold_call():
    if CHANGED:
        web.post("/oauth/token")
    mail("ann")


@replayable
def one_call_fewer():
    for to in either(["ann", "bob"], ["ann"]):
        mail(to)


@replayable
def another_result():
    return {"sent": mail("ann"), "count": either(1, 2)}


@replayable
def now_raises():
    return mail("ann"), 1 / either(1, 0)


@replayable
def another_item():
    yield mail("ann"), 1
    yield either("a", "b")


@tool
def log_in():
    return {"password": os.urandom(12).hex()}


@replayable
def derived_from_a_secret():
    return len(log_in()["password"])


@replayable
def another_http_error():
    response = web.get("/x", headers={"User-Agent": either("a/1", "a/2")})
    raise httpx.HTTPStatusError(either("one", "two"), request=response.request, response=response)


def _changed():
    mail(either("ann", "bob"))


def _unrecorded():
    if CHANGED:
        web.get("/new")


def _outside():
    if CHANGED:
        socket.getaddrinfo("localhost", 80)


def _swallowing(act, caught):
    def run():
        with contextlib.suppress(caught):
            act()
        return "fine"

    return run


def _retrying(act):
    def run():
        while True:
            try:
                return act()
            except BaseException:
                continue

    return run


def _nested(act):
    def tidy():
        try:
            act()
        finally:
            os.getpid()
            os.getpid()

    return _retrying(_retrying(tidy))


def _async_retrying(act):
    async def run():
        while True:
            try:
                return act()
            except BaseException:
                await asyncio.sleep(0)

    return run


def _gathering(act):
    async def branch():
        act()

    async def run():
        await asyncio.gather(branch(), return_exceptions=True)

    return run


def _replacing(act):
    def run():
        try:
            act()
        except BaseException:
            raise ValueError("something else") from None

    return run


_ENTRIES = {
    "If-Match": _header("If-Match"),
    "tenant": _header("X-Tenant"),
    "tenant ignored": _header("X-Tenant"),
    "temperature": _temperature,
    "temperature ignored": _temperature,
    "host": _host,
    "host ignored": _host,
    "unchecked": another_result.__wrapped__,
}
for kind, act in {"changed": _changed, "unrecorded": _unrecorded, "outside": _outside}.items():
    _ENTRIES[f"{kind}/Exception"] = _swallowing(act, Exception)
    _ENTRIES[f"{kind}/BaseException"] = _swallowing(act, BaseException)
    for guard in (_retrying, _nested, _async_retrying, _gathering, _replacing):
        _ENTRIES[f"{kind}/{guard.__name__[1:]}"] = guard(act)
CASES = {name: (replayable(entry),) * 2 for name, entry in _ENTRIES.items()}
OPTIONS = {
    "tenant ignored": {"ignore": ["header:X-Tenant"]},
    "temperature ignored": {"ignore": ["temperature"]},
    "host ignored": {"ignore": ["host"]},
    "unchecked": {"check_outcome": False},
}
