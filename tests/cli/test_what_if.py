"""Replaced, supplied and ignored answers. One process records every run, and one asks about all."""

import json

import pytest

from tests.support.app import App
from tests.support.servers import Server

AGENT = """
import asyncio, enum, os, random, time, uuid
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
import anthropic, httpx, openai, pydantic
from otel_replay import replayable, tool

SERVER, COLD = os.environ["SERVER"], "RECORDING" not in os.environ
ASK = [{"role": "user", "content": "Hello"}]
WEB = httpx.Client()
GPT, CLAUDE = openai.OpenAI(max_retries=0), anthropic.Anthropic(max_retries=0)
ASYNC_GPT = openai.AsyncOpenAI()

class Cabin(enum.Enum):
    FIRST = "f"
    ECONOMY = "e"

class SoldOut(Exception):
    def __init__(self, flight, day): super().__init__(flight)

class Fare(pydantic.BaseModel):
    price: Decimal
    note: str = ""

@dataclass
class Flight:
    day: date
    cabin: Cabin
    seats: int
    fares: list[Fare]

@tool
def look_up():
    return Flight(date(2026, 1, 2), Cabin.ECONOMY, random.randint(1, 9), [Fare(price="9.5")])
@tool
def book(seats): return "booked"
@tool
def join_waiting_list(): raise AssertionError("live")
@tool
def fetch_token(): raise AssertionError("live")
@tool
def text(): return "sunny"
@tool
def pages(): yield from (date(2026, 1, day) for day in (1, 2, 3))
@tool
async def slow(name, delay):
    await asyncio.sleep(delay)
    return name

@replayable
def typed():
    try:
        flight = look_up()
    except (SoldOut, TimeoutError) as error:
        return f"{type(error).__name__}: {error}"
    fares = [repr(fare.model_dump(exclude_unset=True)) for fare in flight.fares]
    return [type(flight).__name__, repr(flight.day), flight.cabin.name, *fares]

@replayable
def acts():
    seats = look_up().seats
    return book(seats) if seats else join_waiting_list()

@replayable
def words(): return [text()]

@replayable
def generator(): return [page.day for page in pages()]

@replayable
async def race():
    order = []
    async def branch(name, delay): order.append(await slow(name, delay))
    await asyncio.gather(branch("a", 0.06), branch("b", 0.01))
    try:
        await asyncio.wait_for(slow("c", 9), 0.01)
    except TimeoutError:
        return order

@replayable
def web():
    try:
        response = WEB.get(SERVER + "/stock")
    except httpx.TimeoutException as error:
        return repr(error)
    return [response.status_code, response.json()]

@replayable
def clock():
    first, began = datetime.now(), time.monotonic()
    return [first.isoformat(timespec="minutes"), (datetime.now() - first).days]

@replayable
def chance(): return [random.random(), str(uuid.uuid4())]

@replayable
def cold():
    token = [fetch_token(), WEB.post(SERVER + "/oauth/token").json()] if COLD else None
    return [text(), token]

@replayable
def long():
    for turn in range(30):
        prompt = "Be brief." if COLD else "Be kind."
        WEB.post(SERVER + "/talk", json={"system": prompt, "turn": turn, "at": turn + COLD})

@replayable
def chat():
    try:
        return GPT.chat.completions.create(model="m", messages=ASK).choices[0].message.content
    except openai.RateLimitError:
        return "rate limit"

@replayable
def chat_stream():
    with GPT.chat.completions.stream(model="m", messages=ASK) as stream:
        message = stream.get_final_completion().choices[0].message
    return message.content or message.tool_calls[0].function.arguments

@replayable
async def chat_async_stream():
    stream = await ASYNC_GPT.chat.completions.create(model="m", messages=ASK, stream=True)
    return "".join([c.choices[0].delta.content or "" async for c in stream if c.choices])

@replayable
def responses(): return GPT.responses.create(model="m", input="Hello").output_text

@replayable
def responses_stream():
    with GPT.responses.stream(model="m", input="Hello") as stream:
        said = "".join(e.delta for e in stream if e.type == "response.output_text.delta")
        return said or stream.get_final_response().output[0].arguments

@replayable
def messages():
    return CLAUDE.messages.create(model="m", max_tokens=9, messages=ASK).content[0].text

@replayable
def messages_stream():
    with CLAUDE.messages.stream(model="m", max_tokens=9, messages=ASK) as stream:
        return "".join(stream.text_stream) or stream.get_final_message().content[0].input
"""

RECORD = """
for entry in list(vars(agent).values()):
    if type(entry).__name__ == "function" and hasattr(entry, "__otel_replay__"):
        if asyncio.iscoroutine(started := entry()):
            asyncio.run(started)
"""

ASK = """
import json, sys, agent, otel_replay
from otel_replay._cli.app import AppError
from otel_replay._cli.outcome import report_json, report_text
from otel_replay._cli.plan import Plan
for name, asked in json.load(sys.stdin):
    tape = otel_replay.load(file="tape.jsonl", run=name)
    try:
        report = Plan(**asked).replay(tape, getattr(agent, name))
        print(json.dumps({**report_json(report), "text": report_text(report, tape)}))
    except AppError as error:
        print(json.dumps({"status": "refused", "text": error.message}))
"""


def answer(entry, text, step=1):
    return entry, {"answers": {str(step): text if isinstance(text, str) else json.dumps(text)}}


def fenced(data):
    return f"```json\n{json.dumps(data, indent=2)}\n```"


MODELS = ["chat", "chat_stream", "chat_async_stream"]
MODELS += ["responses", "responses_stream", "messages", "messages_stream"]
CALL = {"name": "book", "arguments": '{"seats": 2}'}
CHAT_CALL = {"message": {"tool_calls": [{"id": "c", "type": "function", "function": CALL}]}}
FARES = [{"price": 1.1}, {"price": "2", "note": "late"}]
AN_ID = "00000000-0000-4000-8000-000000000000"
COLD = {"fetch_token": "abc", "/oauth/": '{"expires": 60}'}

ALTERED = [
    (
        answer("typed", {"day": "2027-03-04", "cabin": "f", "fares": FARES}),
        [
            *("Flight", "datetime.date(2027, 3, 4)", "FIRST"),
            *("{'price': Decimal('1.1')}", "{'price': Decimal('2'), 'note': 'late'}"),
        ],
    ),
    (answer("typed", "raise TimeoutError: too slow", "look_up"), "TimeoutError: too slow"),
    (answer("typed", "raise SoldOut('LH1')"), "SoldOut: LH1"),
    (answer("generator", fenced(["2026-05-09"])), [9]),
    (answer("web", fenced({"left": 0})), [200, {"left": 0}]),
    (answer("chat", fenced({"choices": [{"message": {"content": "Whole."}}]})), "Whole."),
    (answer("chat", fenced({"seats": 2})), fenced({"seats": 2})),
    (answer("words", "42"), ["42"]),
    (answer("words", '{"a": 1}'), ['{"a": 1}']),
    (answer("words", "null"), [None]),
    (answer("words", '"raise ValueError"'), ["raise ValueError"]),
    (answer("words", "sunny"), ["sunny"]),
    (answer("generator", ["2026-05-09"]), [9]),
    (answer("generator", [f"2026-05-0{day}" for day in range(1, 7)]), [1, 2, 3, 4, 5, 6]),
    (answer("race", "z"), ["b", "z"]),
    (answer("web", {"left": 0}), [200, {"left": 0}]),
    (answer("web", "503"), [503, {"error": {"type": "error", "message": "Service Unavailable"}}]),
    (answer("web", 'status 404: {"why": "gone"}'), [404, {"why": "gone"}]),
    (answer("web", "raise httpx.ReadTimeout: slow"), "ReadTimeout('slow')"),
    (("clock", {"clock": "2030-07-01T23:30"}), ["2030-07-01T23:30", 0]),
    (("clock", {"clock": "2030-01-01T12:00Z"}), ["2030-01-01T13:00", 0]),
    (
        ("clock", {"clock": "2030-07-01T12:00", "answers": {"1": "2030-06-28T11:00"}}),
        ["2030-06-28T11:00", 3],
    ),
    (("chance", {"answers": {"1": "0", "2": AN_ID}}), [0.0, AN_ID]),
    (("cold", {"supply": COLD}), ["sunny", ["abc", {"expires": 60}]]),
    *((answer(entry, "No, café."), "No, café.") for entry in MODELS),
    (answer("chat", '{"seats": 2}'), '{"seats": 2}'),
    (answer("chat", {"choices": [{"message": {"content": "Whole."}}]}), "Whole."),
    (answer("chat", "status 429"), "rate limit"),
    (answer("chat_stream", {"choices": [CHAT_CALL]}), '{"seats": 2}'),
    (
        answer("responses_stream", {"output": [{"type": "function_call", "call_id": "c", **CALL}]}),
        '{"seats": 2}',
    ),
    (
        answer(
            "messages_stream",
            {"content": [{"type": "tool_use", "id": "c", "name": "book", "input": {"seats": 2}}]},
        ),
        {"seats": 2},
    ),
]
REFUSED = [
    (answer("typed", "1", 9), "no step 9: it has 2 steps"),
    (answer("typed", "1", 2), "Add --enter look_up"),
    (answer("typed", {"sets": 1}), "Flight has no field sets. It has: day, cabin, seats, fares"),
    (answer("typed", {"day": "soon"}), '"soon" is not a date'),
    (answer("typed", "{seats: 1}"), "not JSON"),
    (answer("typed", f"Here it is:\n{fenced({'seats': 1})}"), "take away any text around it"),
    (answer("typed", "```json\nseats: 1\n```"), "not JSON"),
    (answer("typed", "raise Nonesuch"), "Which exception is Nonesuch?"),
    (answer("typed", "status 500"), "a status is for HTTP"),
    (answer("generator", "1"), "Give a list"),
    (answer("race", "1", "slow"), "is called at steps 1, 2, 3"),
    (answer("race", "1", 3), "it was cancelled"),
    (answer("clock", "noon"), '"noon" is not a time'),
    (("clock", {"clock": "+2 fortnights"}), "is not a time"),
    (("clock", {"clock": "-9999w"}), "1970 to 2262"),
    (("cold", {"supply": {"fetch_token": "{oops"}}), "The answer for fetch_token does not fit"),
]
OTHERS = {
    "other input": answer("acts", {"seats": 40}),
    "other call": answer("acts", {"seats": 0}),
    "ignored": ("long", {"ignore": ["system", "at"]}),
    "half ignored": ("long", {"ignore": ["system"]}),
    "not needed": ("words", {"supply": {"fetch_token": "1"}}),
    "later": ("clock", {"clock": "+1d"}),
}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("what_if")).write(AGENT)
    with Server() as server:
        app.env |= server.env
        # In one trace, so that each can be picked by its name.
        script = f"with trace.get_tracer('t').start_as_current_span('all'): exec({RECORD!r})"
        app.record(script, env={"RECORDING": "1", "TZ": "Europe/Berlin"})
    return app


@pytest.fixture(scope="module")
def told(recorded):
    questions = [question for question, _ in ALTERED + REFUSED] + list(OTHERS.values())
    done = recorded.python(ASK, stdin=json.dumps(questions))
    assert done.code == 0, done.err
    reports = list(map(json.loads, done.out.splitlines()))
    return lambda question: reports[questions.index(question)]


@pytest.mark.parametrize(("question", "result"), ALTERED, ids=lambda each: str(each)[:50])
def test_the_agent_gets_the_answer_and_the_run_is_altered(told, question, result):
    report = told(question)
    assert (report["status"], report.get("result")) == ("altered", result), report["text"]
    assert report["changes"]


@pytest.mark.parametrize(("question", "message"), REFUSED, ids=lambda each: str(each)[:50])
def test_an_answer_that_does_not_fit_is_refused(told, question, message):
    assert told(question)["status"] == "refused"
    assert message in told(question)["text"]


def test_the_report_shows_where_the_agent_first_acts_differently_and_why(told, recorded):
    report = told(OTHERS["other input"])
    assert report["divergence"]["line"] == recorded.line_of("return book(seats)")
    assert report["divergence"]["differences"][0]["replayed"] == 40
    assert "Changes:\n  step 1: tool look_up() now returns" in report["text"]
    report = told(OTHERS["other call"])
    assert report["divergence"]["call"] == "tool join_waiting_list()"
    assert "cold process" not in report["text"]


def test_a_change_that_every_step_repeats_is_listed_once(told):
    report = told(OTHERS["ignored"])
    assert report["status"] == "altered"
    steps = ", ".join(map(str, range(1, 31)))
    assert report["changes"][0] == f'steps {steps}: body.system was "Be kind.", is now "Be brief."'
    assert len(report["changes"]) == 31
    assert len(report["text"].splitlines()) < 12
    assert "and 25 more changes to body.at" in report["text"]


def test_a_change_that_was_not_named_still_diverges(told):
    (difference,) = told(OTHERS["half ignored"])["divergence"]["differences"]
    assert difference["path"] == "body.at"


def test_a_supplied_answer_that_nothing_needs_is_noted(told):
    assert (
        "No call needed the answer supplied for fetch_token." in told(OTHERS["not needed"])["notes"]
    )


def test_a_shift_moves_every_read(told):
    report = told(OTHERS["later"])
    assert report["result"][1] == 0
    assert report["changes"][1].startswith("result[0] was")


def test_a_binary_file_answers_a_request_byte_for_byte(app):
    app.write("""
        import httpx, os
        from otel_replay import replayable
        transport = httpx.MockTransport(lambda _: httpx.Response(200, content=os.urandom(4)))
        @replayable
        def run(): return httpx.Client(transport=transport).get("http://mock/").content.hex()
    """).record()
    for content in (b"\x89PNG\r\n\0\xff\n", b"\0\r\n\2\r"):
        (app.folder / "body").write_bytes(content)
        assert app.replay("--answer", "1=@body").json["result"] == content.hex()


def test_the_command_reads_an_answer_from_a_file_as_an_editor_saves_it(app):
    app.write("""
        import random
        from otel_replay import replayable, tool
        @tool
        def weather(): return str(random.random())
        @replayable
        def run(): return weather()
    """).record()
    (app.folder / "answer.txt").write_bytes("\ufeffgrêle\r\nsun\r\n".encode())
    done = app.replay("--answer", "1=@answer.txt")
    assert (done.code, done.json["status"], done.json["result"]) == (5, "altered", "grêle\nsun")
    for wrong, message in [("1=@missing", "cannot read missing"), ("1", "STEP=VALUE")]:
        done = app.replay("--answer", wrong)
        assert (done.code, done.out) == (2, "")
        assert message in done.err
