"""The page says what happened, and gives it back exactly."""

import json
import re
import shutil

import pytest

import otel_replay
from tests.core.test_conversation import ANTHROPIC, sse
from tests.report.pages import copied, detail, pasted, save_by_entry
from tests.support.app import App
from tests.support.servers import Server

AWKWARD = 'Caf\u00e9 "x"\r\n\ttab \\n \U0001f600 \u202e</script>' + " filler" * 400
AGENT = """
import asyncio, base64, datetime, decimal, io, json, os, sqlite3, subprocess, time, wave
import httpx
from otel_replay import replayable, tool

SERVER, HTTP = os.environ.get("SERVER"), httpx.Client()
PROMPT = "Be kind. " + "Think hard. " * 300 + "Use needle one. " + "Go on. " * 900
PROMPT += "needle, needle."

def chat(text, path="/v1/chat/completions", **how):
    body = {"model": "gpt", "top_p": 1.0, "messages": [{"role": "user", "content": text}]}
    return HTTP.post(SERVER + path, content=json.dumps(body, **how))

@tool
def tiers():
    return {30: "gold", 10: "silver"}

@tool
def mixed():
    return {"9": 10.0, "2": "3", "n": 3, "tiny": 1e-07, "price": decimal.Decimal("1.50")}

@tool
def echo(value):
    return value

@tool
def records():
    return [{"id": n, "city": f"city-{n}"} for n in range(30)]

@tool
def speak():
    with wave.open(sound := io.BytesIO(), "wb") as out:
        out.setparams((1, 1, 8000, 0, "NONE", ""))
        out.writeframes(bytes(800))
    return base64.b64encode(sound.getvalue()).decode()

@tool
def add_tip(cart):
    cart.append("tip")

@replayable
def values(text):
    first = datetime.datetime.now()
    time.sleep(0.2)
    second = datetime.datetime.now()
    tiers(), mixed(), echo(text), records(), speak(), add_tip(["tea"])
    chat(text, indent=1), chat(text, ensure_ascii=False), chat(PROMPT)
    chat("Hi", "/late/v1/messages"), chat("Hi", "/early/v1/messages")

@tool
async def weather(city):
    await asyncio.sleep(0.2)

@replayable
async def parallel():
    await asyncio.gather(*map(weather, ["Oslo", "Rome", "Lima"]))

def parse(text):
    try:
        return {}[text]
    except KeyError as error:
        raise ValueError("no such day") from error

@replayable
def raises():
    parse("Caturday")

@replayable
def killed():
    echo(1)
    os._exit(0)

@replayable
def machine():
    with sqlite3.connect("shop.db") as db:
        db.execute("SELECT id, item, price FROM orders WHERE id < ?", [3]).fetchall()
    with open("notes.txt") as file:
        file.read()
    command = "echo first; echo second; echo oops >&2; exit 3"
    subprocess.run(command, shell=True, capture_output=True)
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("faithful")).write(AGENT).write("one\n  two\n", "notes.txt")
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    with Server() as server:
        server.routes["/late/v1/messages"] = lambda request: sse([*ANTHROPIC[:3], error])
        server.routes["/early/v1/messages"] = lambda request: sse([error])
        app.env |= server.env
        app.record(
            f"""
            import contextlib, sqlite3
            sqlite3.connect("shop.db").executescript(
                "CREATE TABLE orders(id, item, price);"
                "INSERT INTO orders VALUES (1, 'tea', 2.0), (2, '7', NULL)"
            )
            agent.values({AWKWARD!r}), asyncio.run(agent.parallel()), agent.machine()
            with contextlib.suppress(ValueError):
                agent.raises()
            agent.killed()
            """,
            exporter="SimpleSpanProcessor(otel_replay.FileSpanExporter('tape.jsonl'))",
        )
        app.sent = [request.body.decode() for request in server.requests]
    save_by_entry(app)
    return app


def squeezed(text):
    return " ".join(text.split())


def test_a_request_and_a_result_are_copied_exactly(show, recorded):
    page = show("values")
    for nth in (0, 1):
        detail(page, "gpt", nth)
        assert copied(page, "Copy request") == recorded.sent[nth]
    page.get_by_text("Raw request").click()
    page.locator("#detail pre").wait_for()
    assert page.inner_text("#detail pre") == recorded.sent[1].replace("\u202e", "\\u202e")
    page.locator("#detail pre").select_text()
    page.keyboard.press("ControlOrMeta+c")
    assert pasted(page) == recorded.sent[1]
    assert json.loads(copied(page, "Copy response"))["object"] == "chat.completion"
    detail(page, "echo")
    assert copied(page, "Result") == AWKWARD
    detail(page, "mixed")
    assert squeezed(copied(page, "Result")).startswith(
        '{ "9": 10.0, "2": "3", "n": 3, "tiny": 1e-07'
    )


def test_values_keep_their_order_digits_and_quotes(show):
    page = show("values")
    assert '30 "gold" 10 "silver"' in squeezed(detail(page, "tiers"))
    assert "{30: 'gold', 10: 'silver'}" in page.inner_text(".row.selected")
    shown = """"9" 10.0 "2" "3" n 3 tiny 1e-07 price Decimal('1.50')"""
    assert shown in squeezed(detail(page, "mixed"))
    assert '29 29 "city-29"' in squeezed(detail(page, "records"))
    detail(page, "speak")
    page.wait_for_function("() => document.querySelector('#detail audio').duration === 0.1")
    assert page.locator("img").count() == 0


def test_each_read_has_its_own_line_and_time(recorded, show):
    first, second = otel_replay.load(recorded.folder / "values.json").events[:2]
    assert second.start_ms - first.start_ms >= 199
    page = show("values")
    for nth, name in enumerate(("first =", "second =")):
        assert f"agent:values:{recorded.line_of(name)}" in detail(page, "time", nth)


def test_a_stream_s_error_and_a_changed_argument_are_shown(show, recorded):
    page = show("values")
    failed = page.locator(".second.failed").all_inner_texts()
    assert failed == ['→ ended in an error: "Overloaded"'] * 2
    assert "The reply ends in an error" in detail(page, "gpt", 3)
    assert 'It changed its argument cart to Copy 0 "tea" 1 "tip"' in squeezed(
        detail(page, "add_tip")
    )
    printed = recorded.cli("show", "values.json").out
    assert (printed.count("ended in an error"), printed.count("it changed cart")) == (2, 1)


def test_every_match_is_found(show):
    page = show("values")
    page.fill("#search", "needle")
    assert page.locator("#detail mark").count() == 3
    assert page.inner_text("#here") == "3 times here"
    top = page.evaluate("document.querySelector('#detail').scrollTop")
    page.keyboard.press("Enter")
    assert page.evaluate("document.querySelector('#detail').scrollTop") > top


def test_parallel_calls_are_told_apart(show):
    bars = show("parallel").locator("#lanes .bar").all_inner_texts()
    assert bars == [f'weather(city="{city}")' for city in ("Oslo", "Rome", "Lima")]


def test_it_says_whether_the_run_will_replay(show, recorded):
    assert show("values").inner_text("#chips") == "will replay"
    cut = show("unfinished").inner_text("body")
    assert ("This run replays only in part" in cut, "will not replay" in cut) == (True, False)
    raised = squeezed(show("raises").inner_text("#detail"))
    assert "This run will replay" in raised
    places = recorded.line_of("raise ValueError"), recorded.line_of("Caturday")
    where = "at agent.py:{} in parse from agent.py:{} in raises".format(*places)
    assert f"ValueError('no such day') {where} caused by KeyError('Caturday')" in raised


def test_a_statement_a_file_and_a_command(show):
    page = show("machine")
    assert "SELECT id, item, price FROM orders WHERE id < ?" in detail(page, "SELECT orders")
    rows = [*map(squeezed, page.locator("#detail tr").all_inner_texts())]
    assert rows == ["id item price", '0 1 "tea" 2.0', '1 2 "7" null']
    assert "notes.txt" in detail(page, "read")
    assert copied(page, "Content") == "one\n  two\n"
    assert re.search(
        r"(?s)Command.*exit 3.*\nfirst\nsecond\n.*Error output.*oops", detail(page, "echo")
    )
    titles = [title.split("\n")[0] for title in page.locator("#detail h3").all_inner_texts()]
    assert titles == ["Command", "Arguments", "Output", "Error output", "Result"]
    assert "exit code 3" in page.inner_text(".second.failed")


def test_every_edit_and_every_watched_value_is_shown(show, recorded):
    edited = AGENT.replace("Be kind.", "Be curt.").replace("needle one", "needle two")
    recorded.write(edited, "changed/agent.py")
    line = recorded.line_of("chat(text, indent=1)")
    watches = ("--watch", f"changed/agent.py:{line}=second > first", "--watch")
    done = recorded.cli(
        *("view", "values.json", "--app", "changed/agent.py", "-o", "changed.html", "--json"),
        *(*watches, f"changed/agent.py:{line}=nothing"),
    )
    (difference,) = done.json["replay"]["divergence"]["differences"]
    assert re.search("curt.*needle two", difference["replayed"])
    page = show("changed")
    assert page.locator(".side.now b").all_inner_texts() == ["curt", "two"]
    assert "add_tip" in page.inner_text(".row:has(+ #row-watch-1)")
    assert "= True" in page.inner_text("#row-watch-1")
    assert "NameError" in detail(page, "nothing")


def test_a_page_that_is_moved_and_opened_as_a_file_needs_nothing_else(show, recorded, tmp_path):
    page = show("values")
    moved = shutil.copy(recorded.folder / "values.html", tmp_path / "caf\u00e9 #1 100%.html")
    page.goto(f"{moved.as_uri()}#step-5")
    assert page.url.startswith("file://")
    assert "echo" in page.inner_text("#detail h2")
    assert copied(page, "Result") == AWKWARD
