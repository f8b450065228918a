"""`view`, in Chromium."""

import json
import re

import pytest

from tests.report.pages import detail, save_by_entry, view
from tests.support.app import App
from tests.support.servers import Call, Server, Turn

sync_api = pytest.importorskip("playwright.sync_api")

MARKUP = (
    "</script></title><!--<script>document.title='ran'</script>"
    "<img src=x onerror=\"document.title='ran'\">{data}\u202e"
)
AGENT = """
import asyncio, datetime, json, os, random, socket, sys, time, uuid
import anthropic, httpx, openai
from otel_replay import flag, replayable, tool

SERVER = os.environ.get("SERVER")
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": {}}}]
HTTP = httpx.Client()

@tool
async def weather(city):
    await asyncio.sleep(0.03 * len(city))
    async with httpx.AsyncClient(verify=False) as client:
        reading = (await client.get(f"{SERVER}/weather", params={"city": city})).json()
    return {"city": city, "station": 2**60 + 1, **reading}

@tool
def echo(value):
    return value

@tool
def fail(text):
    raise ValueError(text)

@replayable
async def trip(question):
    messages = [
        {"role": "system", "content": f"Plan trips. Today is {datetime.date.today()}."},
        {"role": "user", "content": question},
    ]
    client = openai.AsyncOpenAI()
    async with client.chat.completions.stream(model="gpt", messages=messages, tools=TOOLS) as s:
        calls = (await s.get_final_completion()).choices[0].message.tool_calls
    results = await asyncio.gather(*(weather(**json.loads(c.function.arguments)) for c in calls))
    sent = [c.model_dump(exclude={"function": {"parsed_arguments"}}) for c in calls]
    messages.append({"role": "assistant", "tool_calls": sent})
    for call, result in zip(calls, results):
        messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
    reply = await client.chat.completions.create(model="gpt", messages=messages)
    draft = reply.choices[0].message.content
    async for _ in await client.responses.create(model="critic", input="Check it.", stream=True):
        pass
    asked = [{"role": "user", "content": "Shorten it."}]
    async with anthropic.AsyncAnthropic().messages.stream(
        model="claude", max_tokens=9, messages=asked
    ) as stream:
        await stream.get_final_message()
    return echo({"booking": str(uuid.uuid4()), "plan": draft})

def chat(messages):
    body = {"model": "gpt", "messages": messages}
    return HTTP.post(f"{SERVER}/v1/chat/completions", json=body).json()["choices"][0]["message"]

@replayable
def hostile(text):
    flag(text)
    echo({text: text, "__proto__": [float("nan"), "\\ud800"]})
    chat([{"role": text, "content": text}])
    HTTP.post(f"{SERVER}/odd/responses", json={"model": text[:20], "input": 7})
    socket.getaddrinfo("localhost", 80)
    fail(text)

@replayable
def long(steps):
    messages, words = [], random.Random(1)
    for step in range(steps):
        messages.append({"role": "user", "content": f"turn-{step}. {words.randbytes(1000).hex()}"})
        messages.append(chat(messages))

@replayable
def growing(steps):
    prompt, words = "", random.Random(1)
    for step in range(steps):
        prompt += f"turn-{step}. {words.randbytes(1000).hex()}\\n"
        chat([{"role": "user", "content": prompt}])

@replayable
def many(count):
    for number in range(count // 2):
        echo(f"item-{number}.")
        time.time()
"""


def model(request):
    if request.json.get("tools"):
        return Turn(calls=[Call("weather", {"city": city}) for city in ("Lisbon", "Oslo", "Rome")])
    return Turn(f"Pack an umbrella, says {request.json['model']}. Lisbon is the warmest.")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """An app whose folder has a tape for each entry: `trip.json` and so on."""
    app = App(tmp_path_factory.mktemp("view")).write(AGENT)
    with Server(model) as server:
        server.routes["/odd/responses"] = lambda request: f"no stream at all {MARKUP}"
        app.env |= server.env
        app.record(f"""
            asyncio.run(agent.trip("Where is it warm?"))
            agent.long(200), agent.growing(100), agent.many(2000)
            try:
                agent.hostile({MARKUP!r})
            except ValueError:
                pass
        """)
    save_by_entry(app)
    return app


def test_overlapping_calls_stand_side_by_side(show):
    bars = show("trip").locator("#lanes .bar[title*=weather]").all()
    boxes = [bar.bounding_box() for bar in bars]
    assert len({box["y"] for box in boxes}) == 3
    assert max(box["x"] for box in boxes) < min(box["x"] + box["width"] for box in boxes)


def test_streams_are_put_back_together(show):
    page = show("trip")
    first = detail(page, "gpt")
    assert first.count("calls weather") == 3
    assert all(text in first for text in ("Where is it warm?", "Lisbon", "put together from"))
    for name in ("critic", "claude"):
        assert f"Pack an umbrella, says {name}. Lisbon is the warmest." in detail(page, name)


def test_a_model_call_shows_only_what_is_new(show):
    page = show("trip")
    second = detail(page, "gpt", 1)
    assert "New since step 2" in second
    assert second.count("result of weather") == 3
    assert "Where is it warm?" not in second
    page.get_by_text("3 earlier messages").click()
    page.locator("#detail").get_by_text("Where is it warm?").wait_for()


def test_tools_with_their_calls_and_reads_with_their_places(show, recorded):
    page = show("trip")
    tool = detail(page, "weather", 1)
    assert all(text in tool for text in ("Oslo", str(2**60 + 1), "http GET"))
    under = page.locator(".row.selected + .row").inner_text()
    assert "/weather?city=Oslo" in under
    drawn = detail(page, "uuid4")
    assert f"agent:trip:{recorded.line_of('uuid.uuid4()')}" in drawn
    assert re.search(r"\w{8}-[\w-]{27}", drawn)[0] in detail(page, "echo")


def test_recorded_text_stays_text(show):
    page = show("hostile")
    assert "a look-up" in page.inner_text("#row-leak-1")
    shown = MARKUP.replace("\u202e", "\\u202e")
    for row in page.locator(".row:not(#row-leak-1)").all():
        row.click()
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert shown[:29] in page.inner_text("#detail")
    assert all(text in detail(page, "echo") for text in (shown, "__proto__", "nan"))
    page.fill("#search", "<img src=x onerror=\"document.title='ran'\">")
    assert page.locator("#detail mark").count() > 0
    assert page.title().startswith("agent:hostile")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_the_policy_stops_what_a_fault_in_the_script_would_let_in(recorded, browser, show):
    url = show("hostile").url
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(url)
        with pytest.raises(sync_api.Error, match="TrustedHTML"):
            page.evaluate("document.body.innerHTML = '<b>'")


@pytest.mark.parametrize(("name", "text_bytes"), [("long", 400_000), ("growing", 200_000)])
def test_a_long_conversation_is_embedded_once(show, recorded, name, text_bytes):
    page = show(name)
    assert (recorded.folder / f"{name}.html").stat().st_size < 2.5 * text_bytes
    page.fill("#search", "TURN-70.")
    assert page.locator(".row .number").all_inner_texts() == ["71"]
    assert page.inner_text("#detail mark") == "turn-70."
    assert "turn-69." not in page.inner_text("#detail")


@pytest.mark.slow
def test_2000_events_by_keyboard(show):
    page = show("many")
    assert page.locator(".row").count() == 2002

    def after(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.get_attribute("#steps", "aria-activedescendant")

    assert after("j", "ArrowDown", "j", "k") == "row-step-2"
    assert after("End") == "row-end"
    assert after("/", *"item-99") == "row-step-199"
    assert page.inner_text("#found") == "11 found"
    assert after("Enter") == "row-step-1981"
    assert after("Escape", "j") == "row-step-1982"
    page.reload()
    assert "step 1982" in page.inner_text("#detail")


def test_light_dark_and_narrow(show):
    page = show("trip")

    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", colour)[0]) < 128

    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.keyboard.press("t")
    assert not is_dark()
    page.set_viewport_size({"width": 360, "height": 700})
    detail(page, "gpt", 1)
    overflow = "each => each.some(one => one.scrollWidth > one.clientWidth)"
    assert not page.locator("html, #steps, #detail").evaluate_all(overflow)


def test_the_divergence_is_shown_in_place(show, recorded):
    recorded.write(AGENT.replace('"plan": draft', '"plan": draft.upper()'), "changed/agent.py")
    done = recorded.cli(
        "view", "trip.json", "--app", "changed/agent.py", "-o", "changed.html", "--json"
    )
    assert (done.code, done.json["replay"]["status"]) == (0, "diverged")
    page = show("changed")
    assert "echo" in page.inner_text("#row-divergence + .row")
    assert f"agent.py:{recorded.line_of('return echo')}" in page.inner_text("#detail")
    assert "Pack an umbrella" in page.inner_text(".side.was")
    assert "PACK AN UMBRELLA" in page.inner_text(".side.now")


def test_where_it_writes(recorded, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tape = recorded.folder / "trip.json"
    for _ in range(2):
        written = json.loads(view(tape, "--json").stdout)
    assert written["file"] == f"{written['trace_id']}.html"
    assert view(tape, "--out", "-").stdout_bytes == (tmp_path / written["file"]).read_bytes()
    before = tape.read_bytes()
    for out, message in ((tape, "holds something else"), (tmp_path, "Is a directory")):
        refused = view(tape, "--out", out)
        assert refused.exit_code == 2
        assert message in refused.stderr
    assert tape.read_bytes() == before
