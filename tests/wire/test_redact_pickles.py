"""A pickle keeps its shape and loses its secrets."""

import pickle
from types import SimpleNamespace

import pytest

from otel_replay._core.values import Codec
from otel_replay._wire.redact import Redactor, Rules


def redacted(raw, **rules):
    codec = Codec()
    return codec.decode(Redactor(Rules(**rules)).data(codec.encode(raw)[0], "in"))


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_it_equals_the_pickle_that_replayed_code_makes(protocol):
    def user(password):
        return pickle.dumps(SimpleNamespace(name="Ada", password=password), protocol)

    assert redacted(user("swordfish" * 40)) == user("[REDACTED]") == redacted(user("[REDACTED]"))


def test_one_of_several_frames_still_loads():
    rows = [{"id": f"row {n}", "note": f"{n} " * 40} for n in range(900)]
    raw = pickle.dumps([*rows, {"to": "ada@example.com"}])
    assert pickle.loads(redacted(raw, patterns=["email"])) == [*rows, {"to": "[EMAIL-i1]"}]


@pytest.mark.parametrize(
    "raw",
    [pickle.dumps({"password": None, "name": "Ada"}), b"\x80\x04\xff.", b"\x78\x9c\xff\x00"],
)
def test_what_has_no_secret_or_is_no_pickle_stays(raw):
    assert redacted(raw) == raw
