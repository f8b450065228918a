"""Only the suspect items of a long list are walked. That must redact all that a full walk does."""

import random
import uuid
from datetime import date

import pytest

from otel_replay._core.values import Codec
from otel_replay._wire.redact import Redactor, Rules
from otel_replay._wire.redact.sifting import Sieve

SECRET = "q8Zr4Lw9Xc2Vb7Nm5Kd3"
KEY = "sk-proj-" + SECRET * 2
KNOWN = {"password": "known-Va1ue-77", "secret": 48291377, "api_key": uuid.UUID(int=2**100 + 5)}
HIDING = {
    "a key in text": f"use {KEY} for that",
    "a strong name": {"password": SECRET},
    "a weak name": {"reset_token": SECRET},
    "a name with separators": {"pass_word": SECRET},
    "a number under a name": {"password": 93817264},
    "a list under a name": {"api_keys": [SECRET]},
    "a key as a name": {KEY: 1},
    "a name beside a value": {"name": "DB_PASSWORD", "value": SECRET},
    "a parameter": {"ParameterKey": "DbPassword", "ParameterValue": SECRET},
    "a pair": ("authorization", SECRET),
    "a pair of bytes": (b"x-api-key", SECRET.encode()),
    "keys that are not names": {1: 2, "password": SECRET},
    "an option": ["login", "--password", SECRET],
    "a table": {"columns": ["id", "password"], "rows": [[1, SECRET]]},
    "a statement": {"statement": "INSERT INTO t (api_key) VALUES (?)", "parameters": [SECRET]},
    "binary": b"\xff\x00 " + KEY.encode(),
    "a URL": f"postgres://app:{SECRET}@db/shop",
    "JSON in text": f'{{"client_secret": "{SECRET}"}}',
    "events": "".join(f'data: {{"text": "{KEY[at : at + 6]}"}}\n\n' for at in range(0, 48, 6)),
    "known text": f"it was {KNOWN['password']}",
    "a known number": KNOWN["secret"],
    "a known id": KNOWN["api_key"],
}
PLACES = {
    "item": lambda at, cell: cell,
    "cell": lambda at, cell: {"id": at, "day": date(2024, 1, 2), "cell": cell},
    "tuple": lambda at, cell: (at, "row", cell),
    "uneven": lambda at, cell: {"tags": ["tag"] * (at % 3) + [cell]},
}


def redacted(value, rules=None):
    redactor, codec = Redactor(rules or Rules()), Codec()
    redactor.data(codec.encode(KNOWN)[0], "out")
    return redactor.data(codec.encode(value)[0], "out")


def walked(value, monkeypatch, rules=None):
    with monkeypatch.context() as patch:
        patch.setattr(Sieve, "suspects", lambda _, values: set(range(len(values))))
        return redacted(value, rules)


@pytest.mark.parametrize("place", PLACES)
def test_one_secret_among_many_rows_is_found(place, monkeypatch):
    for name, hiding in HIDING.items():
        filler = uuid.UUID(int=1) if type(hiding) is uuid.UUID else "plain"
        rows = [PLACES[place](at, hiding if at == 37 else filler) for at in range(70)]
        found = redacted(rows)
        assert found == walked(rows, monkeypatch), name
        assert found != Codec().encode(rows)[0] and SECRET not in repr(found), name


def test_a_secret_is_also_taken_from_the_rows_before_the_one_that_names_it():
    rows = [{"id": at, "note": f"row {at}"} for at in range(3000)]
    rows[5]["note"], rows[2999]["password"] = f"said {SECRET}", SECRET
    found = redacted(rows)
    assert found[5]["note"] == f"said {found[2999]['password']}" and SECRET not in repr(found)
    assert found[6:2999] == rows[6:2999]


def test_an_option_names_the_next_item_wherever_it_stands():
    for at in (0, 31, 63, 1023):
        words = ["word"] * 1100
        words[at : at + 2] = "--password", SECRET
        assert SECRET not in redacted(words)


@pytest.mark.parametrize(
    "rules",
    [
        Rules(),
        Rules(fields=["ssn"], patterns=["email", "phone", "card"]),
        Rules(patterns=[r"ORD-\d+"]),
        Rules(function=lambda text: text.replace("Ada", "someone")),
    ],
    ids=["defaults", "fields", "pattern", "function"],
)
def test_mixed_rows_are_redacted_as_by_a_full_walk(rules, monkeypatch):
    own = ["ada@example.com", "+1 415 555 0134", "4111 1111 1111 1111", "ORD-77", "Ada"]
    cells = [*HIDING.values(), *own, {"ssn": "078-05-1120"}, {"token_count": 1234}, None, 1.5]
    for seed in range(8):
        r = random.Random(seed)
        place = r.choice([*PLACES.values()])
        rows = [place(at, r.choice(cells) if r.random() < 0.2 else "plain") for at in range(80)]
        assert redacted(rows, rules) == walked(rows, monkeypatch, rules)


def test_each_of_a_thousand_learned_values_is_found_later():
    r, redactor = random.Random(0), Redactor(Rules())
    secrets = [r.randbytes(12).hex() for _ in range(1000)] + ["a1$b2$c3$d4", "x/y z9"]
    redactor.data([{"id": at, "password": each} for at, each in enumerate(secrets)], "out")
    for secret in secrets[::100] + secrets[-1:]:
        assert redactor.text(f"for customer_{secret}_now", "in").count("[REDACTED-") == 1
    assert redactor.text("nothing_but_ordinary words", "in") == "nothing_but_ordinary words"


def test_a_key_that_was_plain_goes_once_it_is_known_as_a_secret():
    redactor, row = Redactor(Rules()), {"password": None, SECRET: 1}
    assert redactor.data(row, "out") == row
    redactor.data({"password": SECRET}, "out")
    assert SECRET not in redactor.data(row, "out")
