"""Exceptions come back with their class, message, attributes and chain."""

import json
import subprocess
import threading
import urllib.error

import httpx
import pydantic
import pydantic_core
import pytest

from otel_replay._core.errors import TapeError
from otel_replay._core.values import Codec, UnknownType, canonical
from tests.core.storing import round_trip, stored


def rebuilt(error):
    back = round_trip(error)
    assert str(back) == str(error)
    return back


def raised(function, *args):
    with pytest.raises(Exception) as caught:
        function(*args)
    return caught.value


class Refused(Exception):
    __slots__ = ("code",)

    def __init__(self, *, code, detail):
        self.code, self.detail = code, detail

    def __str__(self):
        return f"{self.code}: {self.detail}"


class Both(ValueError, OSError):
    pass


class Errors(ExceptionGroup):
    def __new__(cls, errors, code):
        group = super().__new__(cls, f"code {code}", errors)
        group.code = code
        return group


class Login(pydantic.BaseModel):
    tries: int = pydantic.Field(gt=0)
    tags: list[str]
    name: str
    password: str

    @pydantic.field_validator("name")
    @classmethod
    def known(cls, name):
        raise ValueError("unknown")

    @pydantic.field_validator("password")
    @classmethod
    def strong(cls, password):
        raise pydantic_core.PydanticCustomError("weak", "Under {n} letters", {"n": 9})


LOGIN = {"tries": 0, "tags": 1, "name": "a", "password": "short"}


@pytest.mark.parametrize(
    ("error", "attributes"),
    [
        (KeyError("a"), ()),
        (OSError(2, "gone", "a", None, "b"), ("errno", "strerror", "filename", "filename2")),
        (OSError("plain"), ("errno",)),
        (BlockingIOError(11, "busy", 5), ("characters_written",)),
        (raised(b"a\xff".decode), ("object", "start", "end", "reason", "encoding")),
        (raised("\ud800".encode), ("object", "start")),
        (StopIteration((1, 2)), ("value",)),
        (SystemExit(3), ("code",)),
        (ImportError("no", name="a", path="b"), ("name", "path", "msg")),
        (raised(compile, "a b", "f.py", "exec"), ("filename", "lineno", "offset", "text")),
        (raised(getattr, threading.Lock(), "nothing"), ("name",)),
        (raised(json.loads, "{"), ("doc", "pos", "lineno")),
        (subprocess.CalledProcessError(1, ["ls"], b"out"), ("returncode", "cmd", "stdout")),
        (urllib.error.HTTPError("http://example.com", 404, "no", None, None), ("code", "reason")),
        (Refused(code=7, detail={1}), ("code", "detail")),
        (Both("x"), ()),
    ],
)
def test_attributes(error, attributes):
    back = rebuilt(error)
    for name in ("args", *attributes):
        assert getattr(back, name) == getattr(error, name)


@pytest.mark.parametrize(
    "error",
    [raised(Login.model_validate, LOGIN), raised(Login.model_validate_json, json.dumps(LOGIN))],
)
def test_validation_error(error):
    assert rebuilt(error).json() == error.json()
    assert stored(error)["items"][-1]["input"] == {"password": "short"}


def test_forged_validation_error_is_refused():
    data = stored(raised(Login.model_validate, LOGIN))
    data["value"]["title"] = 1
    with pytest.raises(TapeError):
        Codec().decode(data)


def test_chain_and_notes():
    error, cause = ValueError("outer"), KeyError("inner")
    cause.__context__ = error
    error.__cause__ = error.__context__ = cause
    error.add_note("note")
    back = rebuilt(error)
    assert back.__cause__ is back.__context__
    assert back.__cause__.__context__ is back
    assert (back.__suppress_context__, back.__cause__.__suppress_context__) == (True, False)
    assert back.__notes__ == ["note"]


def test_groups():
    group = ExceptionGroup("g", [KeyError(1), Errors([OSError(2, "a")], 5)])
    back = rebuilt(group)
    assert repr(back.exceptions) == repr(group.exceptions)
    assert back.exceptions[1].code == 5


def test_unknown_class():
    data = stored(KeyError(1)) | {"type": "shop:Missing"}
    with pytest.raises(UnknownType, match="shop:Missing"):
        Codec().decode(data)


def test_stand_ins_for_parts():
    lock, shared = threading.Lock(), [1]
    error = ValueError("held", lock)
    error.__cause__ = KeyError("inner")
    error.shared = error.__cause__.shared = shared
    error.lock = threading.Lock()
    data = stored(error)
    data["fields"]["__cause__"]["type"] = "shop:Missing"
    back = Codec().decode(data)
    assert str(back) == str(error)
    assert "shop:Missing" in repr(back.__cause__)
    assert (str(back.__cause__), back.__cause__.shared) == ("'inner'", [1])
    with pytest.raises(AttributeError, match="_thread:lock"):
        back.lock.acquire()
    assert canonical(stored(back)) == canonical(data)


def test_long_chain_is_cut():
    error = None
    for attempt in range(500):
        previous, error = error, TimeoutError(attempt)
        error.__context__ = previous
    assert Codec().decode(stored(error)).__context__.args == (498,)


def test_canonical_ignores_context_and_addresses():
    objects = object(), object()
    first, second = (ValueError(f"bad {each}") for each in objects)
    first.__context__ = KeyError()
    assert canonical(stored(first)) == canonical(stored(second))


def status_error(http, agent="a"):
    request = http.Request("POST", "http://example.com/a", json=[1], headers={"User-Agent": agent})
    return raised(http.Response(429, json={"a": "é"}, request=request).raise_for_status)


def test_httpx_status_error():
    error = status_error(httpx)
    back = rebuilt(error)
    assert (back.response.status_code, back.response.json()) == (429, {"a": "é"})
    assert back.response.headers == error.response.headers
    assert back.request is back.response.request
    assert (back.request.url, back.request.content) == (error.request.url, b"[1]")
    assert canonical(stored(status_error(httpx, agent="b"))) == canonical(stored(error))


def test_openai_status_error():
    openai, httpx2 = pytest.importorskip("openai"), pytest.importorskip("httpx2")
    response = status_error(httpx2).response
    back = rebuilt(openai.RateLimitError("slow", response=response, body={"code": "x"}))
    assert (back.status_code, back.code, back.response.text) == (429, "x", response.text)


def test_requests_status_error():
    requests = pytest.importorskip("requests")
    response = requests.Response()
    response.status_code, response._content = 404, b"[1]"
    response.request = requests.Request("GET", "http://example.com").prepare()
    response.headers["Retry-After"] = "1"
    back = rebuilt(raised(response.raise_for_status)).response
    assert (back.status_code, back.json(), back.headers["retry-after"]) == (404, [1], "1")
