"""`--watch`: log lines that are added after the run."""

import json
from collections import defaultdict
from datetime import date
from types import SimpleNamespace

import pytest

from otel_replay._cli.watch.expressions import Expression
from tests.support.app import App

AGENT = '''
import asyncio, datetime, random, threading
from concurrent.futures import ThreadPoolExecutor
from otel_replay import replayable, tool

@tool
def price(item):
    cents = random.randrange(10**9)
    return cents

@replayable
def run(items):
    """Adds them up."""
    total = 0
    for item in items:
        total += price(item)

        # A comment.
    drawn = random.random()
    today = datetime.datetime.now()
    return total, drawn, str(today)

def job(item):
    found = price(item)
    return found

@replayable
async def parallel(items):
    async def one(item):
        await asyncio.sleep(random.random() / 50)
        return item
    with ThreadPoolExecutor(3) as pool:
        prices = list(pool.map(job, items))
    return prices, [await each for each in asyncio.as_completed(map(one, items))]

def empty(lists):
    lists[0].clear()
'''


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("watch")).write(AGENT)
    app.record("asyncio.run(agent.parallel([*'abcdef']))")
    app.tape.rename(app.folder / "parallel.jsonl")
    app.record("agent.run(['tea']), agent.run(['jam', 'ham'])")
    app.tape.rename(app.folder / "both.jsonl")
    app.record("agent.run(['tea', 'jam'])")
    return app


def at(app, text, expression):
    return "--watch", f"agent.py:{app.line_of(text)}={expression}"


def test_values_come_in_order_and_change_nothing(shop):
    events = shop.cli("show", shop.tape, "--json").json["events"]
    prices = [event for event in events if event["kind"] == "tool"]
    done = shop.replay(
        *at(shop, "total += ", "item, total"),
        *at(shop, "return total", "items.clear()"),
        *at(shop, "drawn = ", "random.random() < 1, datetime.datetime.now().year > 2000"),
        *at(shop, "drawn = ", "(total := 0)"),
        *at(shop, "drawn = ", "missing"),
        *at(shop, "drawn = ", "price('egg')"),
        *at(shop, "drawn = ", "__import__('sys').exit(3)"),
        *at(shop, "return cents", "cents"),
    )
    assert done.reproduced[0] == sum(event["output"] for event in prices)
    watches = done.json["watches"]
    place = {"file": "agent.py", "line": shop.line_of("total += "), "expression": "item, total"}
    assert watches[:2] == [
        {**place, "step": 0, "value": "('tea', 0)"},
        {**place, "step": prices[0]["step"], "value": f"('jam', {prices[0]['output']})"},
    ]
    assert [each["value"] for each in watches[2:]] == ["(True, True)", "0", *[None] * 3, "None"]
    errors = [each["error"].partition(":")[0] for each in watches[4:7]]
    assert errors == ["NameError", "RuntimeError", "SystemExit"]
    assert "never reached. A line in a tool's body needs --enter" in done.json["notes"][0]
    assert "price('egg')" in done.json["notes"][1] and "may have changed" in done.json["notes"][1]
    assert (shop.folder / "agent.py").read_text() == AGENT


def test_an_expression_leaves_the_run_s_values_as_they_are():
    def world():
        return {"items": [1, 2], "seen": defaultdict(int), "box": SimpleNamespace(rows=[[3]])}

    names = world() | {"rest": (each for each in "ab")}
    for text, value in {
        "items.pop(), items.pop()": (2, 2),
        "seen['new']": 0,
        "box.rows[0].pop()": 3,
        "list.clear(items)": None,
        "[*map(str, items)], next(iter(items)), items[1:]": (["1", "2"], 1, [2]),
        "[a for a, *b in box.rows], sum(n for n in items)": ([3], 3),
        "type(rest).__name__, rest is None": ("generator", False),
    }.items():
        assert Expression(text).value(names) == value
    for text in ("list(rest)", "next(rest)", "[*rest]", "'a' in rest", "[n for n in rest]"):
        with pytest.raises(RuntimeError, match="rest can be read only once"):
            Expression(text).value(names)
    assert [*names.pop("rest")] == ["a", "b"]
    assert names == world()


@pytest.mark.parametrize(
    ("text", "may_change"),
    [
        ("cart.clear()", True),
        ("list(map(Cart.clear, [cart]))", True),
        ("sorted([cart], key=lambda each: each.clear())", True),
        ("setattr(cart, 'items', [])", True),
        ("items and cart.items.clear() or len(items) or cart.clear()", False),
        ("json.dumps(sorted(items, key=lambda n: -n)).upper(), str.lower('A')", False),
        ("date.fromordinal(1).isoformat(), dict.fromkeys(items), vars(cart)", False),
    ],
)
def test_an_expression_knows_whether_it_may_have_changed_something(text, may_change):
    class Cart(SimpleNamespace):
        def clear(self):
            self.items.clear()

    expression = Expression(text)
    names = {"Cart": Cart, "cart": Cart(items=[1]), "items": [2], "json": json, "date": date}
    expression.value(names)
    assert expression.may_have_changed == may_change


def test_the_application_s_own_function_is_named_if_the_replay_diverges(shop):
    watches = *at(shop, "total = 0", "empty([items])"), *at(shop, "lists[0]", "empty(lists)")
    done = shop.replay(*watches)
    assert "--watch ran empty([items]), which may" in done.divergence["causes"][-1]
    assert len(done.json["watches"]) == 1


def test_values_are_printed_among_the_steps(shop):
    watches = *at(shop, "total += ", "item"), *at(shop, "return cents", "'\\x1b[2J'")
    done = shop.cli("replay", shop.tape, "--app", "agent", "--enter", "price", *watches)
    order = ["= 'tea'", 'price(item="tea")', "rng", "[2J", "= 'jam'", 'item="jam"', "Reproduced"]
    places = [done.out.index(text) for text in order]
    assert (done.code, places) == (0, sorted(places))
    assert "\x1b" not in done.out


def test_threads_and_tasks_keep_their_recorded_order(shop):
    watches = *at(shop, "return found", "item, found"), *at(shop, "return item", "item")
    done = shop.replay(*watches, trace="parallel.jsonl")
    prices, order = done.reproduced
    values = [each["value"] for each in done.json["watches"]]
    assert sorted(values[:6]) == [repr(pair) for pair in zip("abcdef", prices, strict=True)]
    assert values[6:] == [*map(repr, order)]


def test_a_batch_gives_each_run_its_own_values(shop):
    watch = at(shop, "total += ", "item")
    runs = shop.replay("--all", *watch, trace="both.jsonl").json["runs"]
    values = {run["trace_id"]: [each["value"] for each in run["watches"]] for run in runs}
    assert sorted(values.values()) == [["'jam'", "'ham'"], ["'tea'"]]
    lines = shop.cli("replay", "both.jsonl", "--all", "--app", "agent", *watch).out.splitlines()
    for trace, found in values.items():
        assert [line.partition("= ")[2] for line in lines if trace in line] == found


@pytest.mark.parametrize(
    ("watch", "message"),
    [
        ("agent.py=total", "it takes FILE:LINE=EXPRESSION"),
        ("agent.py:3=total +", "is no expression"),
        ("other.py:3=total", "there is no file other.py"),
        ("agent.py:18=total", "has no code to run. The next that has is 19."),
        ("agent.py:900=total", "The file has 37 lines."),
    ],
)
def test_a_wrong_watch_is_told_what_to_do(shop, watch, message):
    done = shop.replay("--watch", watch)
    assert (done.code, message in done.err) == (2, True), done.err
