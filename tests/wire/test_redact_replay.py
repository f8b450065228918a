"""A recording's redacted requests must come out again from its redacted results."""

import json
import random

import pytest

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
    assert len(replayer.assumed) == 1 and "[EMAIL-1]" in replayer.assumed[0]
    assert request(replayer, C, B, A) == request(recorder, C, B, A)


def test_swapped_people_differ(recorder, replayer):
    first, second = recorder.data([A, B], "out")
    recorded = request(recorder, A, B)
    assert not replayer.same_but_for_placeholders(recorded, request(replayer, second, first))
    assert not replayer.same_but_for_placeholders(recorded, request(replayer, C, C))
    assert not replayer.same_but_for_placeholders(recorded, request(replayer, first, "nobody"))
    assert replayer.assumed == []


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
