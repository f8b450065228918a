"""A recording's redacted requests must come out again from its redacted results."""

import json
import random

import pytest

from otel_replay._core import http
from otel_replay._core.calls import Call
from otel_replay._wire.inputs import Inputs
from otel_replay._wire.redact import Redactor, Rules

RULES = Rules(fields=["ssn"], patterns=["email"])
SECRET = "tr0ub" + "4dor-x9"
A, B, C = (f"{name}@example.com" for name in "abc")


def request(redactor, *messages, **dumps):
    body = {"messages": [{"role": "user", "content": text} for text in messages], "n": 1}
    return redactor.body(json.dumps(body, **dumps).encode(), "application/json", "in")


@pytest.fixture
def recorder():
    return Redactor(RULES)


@pytest.fixture
def replayer():
    return Redactor(RULES)


def test_redacted_results_give_the_recorded_requests(recorder, replayer):
    result = {"to": A, "password": SECRET, "ssn": 123, "note": f"{SECRET} of {B}", "token": "x"}
    stored = recorder.data(result, "out")
    recorder.text(C, "sub")
    for render in (json.dumps, repr):
        if render is repr:
            del result["ssn"], stored["ssn"]
        recorded = request(recorder, "d@example.com", render(result))
        assert request(replayer, "d@example.com", render(stored)) == recorded


def test_a_constant_first_seen_in_a_result_is_bound_for_the_run(recorder, replayer):
    recorder.text(A, "out")
    recorded, replayed = request(recorder, A, B), request(replayer, A, B)
    assert recorded != replayed
    assert replayer.same_but_for_placeholders(recorded, replayed)
    assert [each.split(" at ")[1].split()[0] for each in replayer.assumed] == [
        "body.messages[0].content",
        "body.messages[1].content",
    ]
    assert request(replayer, C, B, A) == request(recorder, C, B, A)


def test_swapped_people_differ(recorder, replayer):
    first, second = recorder.data([A, B], "out")
    recorded = request(recorder, A, B)
    assert not replayer.same_but_for_placeholders(recorded, request(replayer, second, first))
    assert not replayer.same_but_for_placeholders(recorded, request(replayer, C, C))
    assert not replayer.same_but_for_placeholders(recorded, request(replayer, first, "nobody"))
    assert not any("in place of" in each for each in replayer.assumed)


def test_a_constant_that_already_matched_is_not_somebody_else(recorder, replayer):
    assert request(recorder, A, C) == request(replayer, A, C)
    recorder.text(B, "out")
    assert not replayer.same_but_for_placeholders(request(recorder, B), request(replayer, A))
    assert not replayer.same_but_for_placeholders(request(recorder, C), request(replayer, A))


def test_a_placeholder_is_bound_once(recorder, replayer):
    recorder.text(A, "out")
    assert replayer.same_but_for_placeholders(request(recorder, A), request(replayer, A))
    assert not replayer.same_but_for_placeholders(request(recorder, A), request(replayer, B))


def test_a_key_in_a_path_may_be_a_dummy(recorder, replayer):
    recorder.headers([("x-api-key", SECRET)], "in")
    recorded = recorder.url(f"https://example.com/{SECRET}/a", "in")
    assert not replayer.same_but_for_placeholders(recorded, "https://example.com/dummy/b")
    assert not replayer.same_but_for_placeholders(recorded, "https://example.com/dummy/b/a")
    assert replayer.same_but_for_placeholders(recorded, "https://example.com/dummy/a")


@pytest.mark.parametrize("field", ["password", "ssn"])
def test_a_value_learned_after_it_was_sent(recorder, replayer, field):
    history = ["try open sesame 77 please", "x " * 1000, "more"]
    assert request(recorder, *history) == request(replayer, *history)
    recorder.data({field: "open sesame 77"}, "out")
    recorded = request(recorder, *history, "next")
    assert b"sesame" not in recorded
    assert replayer.same_but_for_placeholders(recorded, request(replayer, *history, "next"))
    assert request(recorder, *history, "last") == request(replayer, *history, "last")


@pytest.mark.parametrize("seed", range(12))
def test_reading_only_what_is_new_gives_what_reading_all_would(seed):
    chance = random.Random(seed)
    incremental, whole = Redactor(RULES), Redactor(RULES)
    dumps = [{}, {"separators": (",", ":"), "ensure_ascii": False}, {"indent": 1}][seed % 3]

    def message():
        n = chance.randrange(30)
        odd = [f"value-{n}-x", f"password=value-{n}-x", f"p{n}@example.com", '},{"a', "é"]
        words = [f"w{chance.randrange(999)}" for _ in range(80)] + chance.sample(odd, 2)
        listed = {"secrets": [{"a": f"s{n}"}, {"a": "b"}]}
        return listed if n == seed == 5 else " ".join(chance.sample(words, len(words)))

    conversations = [[], []]
    for step in range(40):
        history = chance.choice(conversations)
        history.append(message())
        if chance.random() < 0.2:
            del history[0]
        messages = [f"time {step // 3}", *history]
        whole._recent.forget()
        assert request(incremental, *messages, **dumps) == request(whole, *messages, **dumps)


def test_old_messages_are_not_read_again():
    seen = []
    redactor = Redactor(Rules(function=lambda text: seen.append(text) or text))
    history = [f"message {n} " * 100 for n in range(30)]
    request(redactor, *history[:-1])
    seen.clear()
    request(redactor, *history)
    assert [text for text in seen if text in history] == history[-1:]


def test_a_constant_under_a_withheld_pattern_still_replays():
    rules = Rules(patterns=["Project Owl"])
    recorder, replayer = Redactor(rules), Redactor(Rules.from_description(rules.describe()))
    recorded = request(recorder, "about Project Owl now")
    assert replayer.same_but_for_placeholders(recorded, request(replayer, "about Project Owl now"))
    assert request(replayer, "Project Owl") == request(recorder, "Project Owl")


ONE, TWO = "k7" + "Qz9xW2mP4vB8nR", "j3" + "Hd6sL1cF5tY0gU"


def test_values_in_answers_are_numbered_in_the_order_in_which_they_come(recorder):
    def answer(first, second):
        return {"old_token": first, "new_token": second, "log": f"was {first}", "secret": second}

    expected = answer("[REDACTED-1]", "[REDACTED-2]")
    assert recorder.data(answer(ONE, TWO), "out") == expected
    assert Redactor(RULES).data(answer(TWO, ONE), "out") == expected


@pytest.mark.parametrize(
    "sent",
    [
        lambda token: {"token": token},
        lambda token: {"auth": f"Bearer {token}"},
        lambda token: {"key": f"user:{token}"},
        lambda token: {"key": f"{token}x"},
        lambda token: {"password": f"{token}:{token}"},
        lambda token: [f"postgres://app:{token}@db/x", f"password={token}", f"/a?key={token}"],
    ],
)
def test_a_placeholder_that_is_sent_back_matches(recorder, replayer, sent):
    stored = recorder.data({"token": ONE}, "out")["token"]
    assert replayer.data(sent(stored), "in") == recorder.data(sent(ONE), "in")
    assert replayer.assumed == []


def test_sending_back_another_token_differs(recorder, replayer):
    stored = recorder.data({"tokens": [ONE, TWO]}, "out")["tokens"]
    recorded = request(recorder, ONE)
    assert not replayer.same_but_for_placeholders(recorded, request(replayer, stored[1]))


def test_a_key_of_the_codes_own_that_an_answer_repeats(recorder, replayer):
    assert request(recorder, f"password={ONE}") == request(replayer, "password=placeholder")
    echo = recorder.text(f"got {ONE}", "out")
    assert replayer.same_but_for_placeholders(
        request(recorder, f"got {ONE}"), request(replayer, echo)
    )


def test_a_key_of_the_codes_own_that_an_answer_held_first(recorder, replayer):
    recorder.data({"secrets": [ONE, TWO]}, "out")
    recorded = request(recorder, f"password={ONE}", f"token={TWO}")
    replayed = request(replayer, "password=placeholder", "token=placeholder")
    assert replayer.same_but_for_placeholders(recorded, replayed)
    assert replayer.assumed


def test_what_the_code_supplied_is_listed_by_place_and_never_by_value(replayer):
    inputs = Inputs(replayer, {})
    url = f"https://ada:{ONE}@example.com/v1?api_key={ONE}&reset_token={TWO}"
    sent = http.Request("POST", url, [("authorization", f"Bearer {ONE}"), ("cookie", f"a={TWO}")])
    body = json.dumps({"rows": [{ONE: {"password": SECRET, "token": "[REDACTED-1]"}}]}).encode()
    request = inputs.request(sent, "in")
    inputs.name(Call("http", "", body, sent), request, inputs.body(sent, body, "in"), "in")
    inputs.value({"to": A, "from": "[EMAIL-1]"}, "in")
    assert [each.split(" supplied ")[1] for each in replayer.assumed] == [
        "at query.reset_token in POST /v1 was not compared.",
        "at body.rows[0].[REDACTED] in POST /v1 was not compared.",
        "at body.rows[0].[REDACTED].password in POST /v1 was not compared.",
        "at to in its output was not compared.",
    ]
