"""The values of the libraries that agents use."""

import datetime as dt

import httpx
import pytest

from otel_replay._core.errors import TapeError
from otel_replay._core.values import Codec
from tests.core.storing import round_trip, stored


def check(*values):
    for value in values:
        back = round_trip(value)
        assert repr(back) == repr(value)
    return back


def test_attrs():
    attrs = pytest.importorskip("attrs")

    @attrs.frozen
    class Order:
        total: int = attrs.field(converter=lambda total: total + 1)

    assert check(Order(1)) == Order(1)


def test_pydantic_v1():
    v1 = pytest.importorskip("pydantic.v1")

    class Old(v1.BaseModel):
        a: int
        b: int = 0
        _c: int = v1.PrivateAttr(3)

    back = check(v1.SecretStr("x"), Old(a=1))
    assert (back.dict(exclude_unset=True), back._c) == ({"a": 1}, 3)


def test_numpy():
    np = pytest.importorskip("numpy")
    check(
        *(np.float32(0.1), np.float64("nan"), np.int64(2**60), np.bool_(True), np.str_("a")),
        *(np.datetime64("2026-01-02"), np.array(1), np.zeros((0, 2)), np.array(["a", "bc"])),
        *(np.arange(6).reshape(2, 3).T, np.arange(5000.0), np.array([{}, (1, 2)], dtype=object)),
        np.array([(1, "a")], dtype=[("n", "i4"), ("s", "U3")]),
    )
    layout = {"dtype": "<U400000000", "shape": [1]}
    with pytest.raises(TapeError, match="memory"):
        Codec().decode({"$": "numpy", "type": "numpy:ndarray", "value": layout, "items": ["a"]})


def test_numpy_array_is_changed_in_place():
    np = pytest.importorskip("numpy")
    grid = np.zeros(2)
    target = {"grid": grid, "resized": np.zeros(1), "total": np.int64(1)}
    wanted = {"grid": np.ones(2), "resized": np.ones(3), "total": np.int64(2)}
    assert Codec().restore(target, stored(wanted))
    assert target["grid"] is grid
    assert repr(target) == repr(wanted)


def test_httpx_response_keeps_the_encoding_that_the_code_chose():
    latin = {"Content-Type": "text/plain; charset=latin-1"}
    corrected = httpx.Response(200, headers=latin, content="é".encode())
    corrected.encoding = "utf-8"
    by_default = httpx.Response(200, content="é".encode("cp850"), default_encoding="cp850")
    as_stated = httpx.Response(200, headers=latin, content="é".encode("latin-1"))
    for response in (corrected, by_default, as_stated):
        unread = stored(response)
        assert round_trip(response).text == response.text == "é"
        assert stored(response) == unread


def test_pytz():
    pytz = pytest.importorskip("pytz")
    moment = dt.datetime(2026, 7, 1)
    zones = pytz.utc, pytz.timezone("Europe/Berlin"), pytz.FixedOffset(90), pytz.timezone("GMT")
    check(*zones, *(zone.localize(moment) for zone in zones))


def test_dateutil():
    tz = pytest.importorskip("dateutil.tz")
    zones = tz.tzutc(), tz.tzlocal(), tz.tzoffset("A", 60), tz.gettz("Europe/Berlin")
    check(*(dt.datetime(2026, 7, 1, tzinfo=zone) for zone in zones))


def test_zone_of_an_unknown_class_keeps_its_offset():
    class Zone(dt.tzinfo):
        def utcoffset(self, _):
            return dt.timedelta(hours=2)

        def tzname(self, _):
            return "Z2"

    back = Codec().decode(Codec().encode(dt.datetime(2026, 7, 1, tzinfo=Zone()))[0])
    assert (back.isoformat(), back.tzname()) == ("2026-07-01T00:00:00+02:00", "Z2")


def test_langchain_and_langgraph():
    messages = pytest.importorskip("langchain_core.messages")
    graph = pytest.importorskip("langgraph.types")
    call = messages.AIMessage("", tool_calls=[{"name": "a", "args": {"b": 1}, "id": "1"}])
    answer = messages.ToolMessage("ok", tool_call_id="1", artifact=(1,))
    command = graph.Command(update={"messages": [call, answer]}, goto=[graph.Send("a", {"b": 1})])
    assert check(graph.Interrupt("sure?", id="1"), command) == command


def test_openai_and_anthropic():
    chat = pytest.importorskip("openai.types.chat")
    anthropic = pytest.importorskip("anthropic.types")
    message = {"role": "assistant", "content": "hi", "novel": 1}
    for reply in (
        chat.ChatCompletion.construct(id="1", choices=[{"index": 0, "message": message}]),
        anthropic.Message.construct(id="1", content=[{"type": "text", "text": "hi"}]),
    ):
        reply._request_id = "r1"
        back = check(reply)
        assert (back.to_dict(), back._request_id) == (reply.to_dict(), "r1")


def test_mcp():
    mcp = pytest.importorskip("mcp.types")
    link = mcp.ResourceLink(type="resource_link", name="a", uri="file:///a")
    result = mcp.CallToolResult(content=[mcp.TextContent(type="text", text="hi"), link])
    assert check(result) == result
