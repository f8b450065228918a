"""Passwords that `random` picked: the tape's draws must give another one, and all be used."""

import random
import string
import sys

import pytest

from otel_replay._wire.redact import Draw, Redactor, Rules

LETTERS, WIDE = string.ascii_letters, string.printable[:94]


class Source(random.Random):
    """Names its draws as the recorder does, and gets their values from `answer`."""

    def __init__(self, answer):
        super().__init__()
        self.answer = answer

    def _randbelow(self, n):
        return self.answer(f"{sys._getframe(1).f_code.co_name}/0..{n - 1}", n)

    def random(self):
        return self.answer("choices/random", None)


def shuffled(chance, characters):
    chance.shuffle(characters)
    return characters


def mixed(chance):
    kinds = (string.ascii_uppercase, string.digits, "!@#$")
    return [*map(chance.choice, kinds), *chance.choices(LETTERS, k=9)]


MAKERS = {
    "sample": lambda r: r.sample(LETTERS, 16),
    "sample of many": lambda r: r.sample(WIDE, 20),
    "two samples": lambda r: r.sample(LETTERS, 8) + r.sample(string.digits, 4),
    "shuffled": lambda r: shuffled(r, [r.choice(LETTERS) for _ in range(12)]),
    "mixed": mixed,
    "mixed and shuffled": lambda r: shuffled(r, mixed(r)),
    "shuffled by sample": lambda r: r.sample(mixed(r), 12),
}


def recorded(make, seed):
    chance, redactor, draws = random.Random(seed), Redactor(Rules()), []

    def answer(name, n):
        value = chance.randrange(n) if n else chance.random()
        draws.append(Draw(name, value, redactor.drawn.fresh))
        return value

    return "".join(make(Source(answer))), redactor, draws


@pytest.mark.parametrize("name", MAKERS)
def test_the_tape_gives_another_password(name):
    for seed in range(20):
        password, redactor, draws = recorded(MAKERS[name], seed)
        redactor.data({"password": password}, "in")
        assert all(draw.secret for draw in draws)
        left = [draw.stored() for draw in draws]
        replayed = "".join(MAKERS[name](Source(lambda *_, left=left: left.pop(0))))
        assert sorted(replayed) != sorted(password) and left == []


@pytest.mark.parametrize("name", MAKERS)
def test_draws_for_something_else_stay(name):
    _, redactor, draws = recorded(MAKERS[name], 1)
    redactor.data({"password": recorded(MAKERS[name], 2)[0]}, "in")
    assert [draw.stored() for draw in draws] == [draw.value for draw in draws]


def test_draws_that_were_already_stored_are_reported():
    password, redactor, draws = recorded(MAKERS["sample"], 1)
    draws[0].stored()
    redactor.data({"password": password}, "in")
    assert redactor.drawn.exposed == ["sample/0..51"]


def test_an_id_that_tells_occurrences_apart_is_no_secret():
    redactor, made = Redactor(Rules()), "b27cf08272b34ddd9627bfd855f808ae"
    Draw("uuid4/bytes", made, redactor.drawn.fresh).stored()
    item = {"_agents_nested_history_occurrence_key": made}
    assert redactor.data(item, "in") == item and redactor.drawn.exposed == []
