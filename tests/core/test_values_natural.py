"""Values that are compared by their natural form, though they cannot be rebuilt."""

import functools
import io
import re
import sqlite3
from email.message import EmailMessage
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from PIL import Image

from otel_replay._core.matching import value_differences
from otel_replay._core.values import Codec, canonical
from otel_replay._wire.inputs import Inputs
from otel_replay._wire.redact import Redactor, Rules


def form(value, **options):
    return canonical(Codec(**options).encode(value)[0])


def mail(number):
    message = EmailMessage()
    message["To"] = "ann@example.com"
    message.set_content(f"You owe {number}.")
    message.add_attachment(b"bill", maintype="text", subtype="plain")
    return message


def row(number):
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    found = database.execute("select ? as seats", [number]).fetchone()
    database.close()
    return found


def long(number):
    return np.concatenate([np.zeros(30_000), [number], np.zeros(30_000)])


MAKERS = {
    "a cell": lambda n: pd.DataFrame({"city": ["Oslo", None], "seats": [n, float("nan")]}),
    "a column's name": lambda n: pd.DataFrame({n: [1]}),
    "the order of columns": lambda n: pd.DataFrame({"a": [1], "b": [1]}).iloc[:, [n - 1, 2 - n]],
    "an index": lambda n: pd.Series([1], index=pd.MultiIndex.from_tuples([("a", n)])),
    "times": lambda n: pd.Series([pd.Timestamp(2026, 1, n, tz="UTC"), pd.NaT]),
    "durations": lambda n: pd.Series([pd.Timedelta(days=n)]),
    "missing values": lambda n: pd.Series([n, pd.NA], dtype="Int64"),
    "categories": lambda n: pd.Series([str(n)], dtype="category"),
    "pandas, long": lambda n: pd.DataFrame({"x": long(n)}),
    "polars": lambda n: pl.DataFrame({"city": ["Oslo"], "seats": [[n]]}),
    "polars, a series": lambda n: pl.Series("seats", [n]),
    "polars, long": lambda n: pl.DataFrame({"x": long(n)}),
    "arrow": lambda n: pa.table({"seats": [n]}),
    "arrow, a batch": lambda n: pa.record_batch({"seats": [n]}),
    "arrow, an array": lambda n: pa.array([str(n)]),
    "arrow, a scalar": lambda n: pa.scalar(n),
    "arrow, long": lambda n: pa.table({"x": long(n)}),
    "masked": lambda n: np.ma.array([1, 1], mask=[n == 1, False]),
    "image": lambda n: Image.new("L", (4, 4), n),
    "mail": mail,
    "row": row,
    "xml": lambda n: ElementTree.fromstring(f"<a><b seats='{n}'/></a>"),
    "match": lambda n: re.search(r"\d", f"a{n}"),
    "partial": lambda n: functools.partial(max, n),
}


@pytest.mark.parametrize("name", MAKERS)
def test_it_is_compared_in_full(name):
    make = MAKERS[name]
    assert form(make(1)) == form(make(1)) != form(make(2))
    assert Codec().in_part(make(1)) == []


def test_a_report_names_the_cell():
    old, new = (Codec().encode(MAKERS["a cell"](n))[0] for n in (1, 2))
    assert value_differences(old, new, "result") == [("result.seats[0]", 1.0, 2.0)]


@pytest.mark.parametrize(
    "value",
    [
        pd.DataFrame([["ann", "sesame"]], columns=["user", "password"]),
        pd.DataFrame([["sesame", "sesame2"]], columns=["password", "password"]),
        pd.Series({"user": "ann", "password": "sesame"}),
        pl.DataFrame({"password": ["sesame"]}),
        ElementTree.fromstring("<user><password>sesame</password></user>"),
    ],
    ids=type,
)
def test_it_is_redacted_by_its_names(value):
    stored = str(Inputs(Redactor(Rules()), {}).value(value, "in")[0])
    assert "REDACTED" in stored and "sesame" not in stored


def test_long_text_is_compared_in_part_and_says_so():
    frame = pd.DataFrame({"text": ["a"] * 20_000})
    assert len(Codec().in_part(frame)) == 1
    assert form(frame) != form(frame[:-1])


def test_an_image_that_is_not_loaded_is_left_alone():
    Image.new("L", (4, 4)).save(file := io.BytesIO(), "PNG")
    image = Image.open(file)
    assert Codec().in_part(image) and image.fp is file


def test_format_1_has_only_the_type():
    assert form(pd.Series([1]), natural=False) == form(pd.Series([2]), natural=False)


def test_a_change_beside_a_table_is_put_back_and_one_inside_it_is_not():
    given = [pd.Series([1])]
    assert Codec().restore(given, Codec().encode([pd.Series([1]), "more"])[0]) and len(given) == 2
    assert not Codec().restore(given[0], Codec().encode(pd.Series([2]))[0])
    assert given[0].to_list() == [1]


@pytest.mark.parametrize("large", [[0] * 10**6, "x" * 10**6, {"a": np.zeros(10**6)}], ids=type)
def test_a_description_gives_up_at_its_bound(large):
    data, size = Codec().describe(large, 300)
    assert data["$"] == "large" and size <= 300
