import json

import pytest

from otel_replay._core.set_order import in_fixed_order


def same(kind, *sides):
    return len({in_fixed_order(kind, json.dumps(side).encode()) for side in sides}) == 1


def test_a_schemas_required_names_have_no_order():
    def request(*names):
        return {"tools": [{"function": {"parameters": {"required": names}}}]}

    assert same("model", request("a", "b"), request("b", "a"))
    assert not same("model", request("a", "b"), request("a"))
    assert not same("http", request("a", "b"), request("b", "a"))
    assert not same("model", {"messages": [request("a", "b")]}, {"messages": [request("b", "a")]})


def test_edges_have_no_order_but_values_do():
    a, b, one, two = ["branch:to:a", None], ["join:x+y:b", "x"], ["n", 1], ["n", 2]
    assert same("checkpointer", {"writes": [one, a, b]}, {"writes": [one, b, a]})
    assert not same("checkpointer", {"writes": [one, two, a, b]}, {"writes": [two, one, a, b]})


@pytest.mark.parametrize("body", [b"", b"\xff", b"[1]", b'{"writes": [[], 3]}', b"[" * 9999])
@pytest.mark.parametrize("kind", ["model", "checkpointer"])
def test_other_bodies_stay_as_they_are(kind, body):
    assert in_fixed_order(kind, body) is body


@pytest.mark.parametrize("form", [lambda tool: tool, lambda tool: {"function": tool}])
def test_only_handoffs_may_change_places_among_the_tools(form):
    def fixed(*names):
        request = {"tools": [form({"name": name}) for name in names]}
        return in_fixed_order("model", json.dumps(request).encode())

    a, b = "handoff_to_a", "handoff_to_b"
    assert fixed("track", a, b) == fixed("track", b, a)
    assert fixed("track", a, b) != fixed(a, b, "track")
    assert fixed("track", "refund") != fixed("refund", "track")
