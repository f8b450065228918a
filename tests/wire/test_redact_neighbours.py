"""Values whose name stands elsewhere: above a column, in the next field, or on a container."""

import json

import pytest

from otel_replay._wire.redact import Redactor, Rules
from otel_replay._wire.redact.format1 import FORMAT_1

R, SECRET = "[REDACTED]", "Zq8vT3" + "xLm9Kd"


def both_ways(data, **rules):
    """What becomes of it as a result, which must be what becomes of it as a body."""
    redacted = Redactor(Rules(**rules)).data(data, "in")
    body = Redactor(Rules(**rules)).body(json.dumps(data).encode(), "application/json", "in")
    assert json.loads(body) == redacted
    return redacted


@pytest.mark.parametrize("name", ["password", "api_key", "client_secret", "access_token"])
@pytest.mark.parametrize(
    "form",
    [
        "user,NAME\nbob,§\nada,§\n",
        'id,NAME,note\r\n1,"§","a, b"\r\n,§,\r\n2,,c\r\n',
        "NAME\tuser\n§\tbob",
        "Found:\n| user | NAME |\n|---|---|\n| bob | `§` |\n| ada | - |\n\na | b",
        " user | NAME \n------+------\n bob  | §\n(1 row)",
        "+---+---+\n| NAME | id |\n+---+---+\n| § | 1 |\n+---+---+",
        '<add key="NAME" value="§" />',
        "ParameterKey=NAME,ParameterValue=§ --x",
        "{'ParameterKey': 'NAME', 'ParameterValue': '§'}",
        'if NAME == "§":',
        "if NAME != '§':",
        "if form['NAME'] == '§':",
        'variable "db_NAME" {\n  type    = string\n  default = "§"\n}',
        "\x1b[1mNAME\x1b[0m: §",
        '\x1b[34;1m"NAME"\x1b[0m\x1b[1;39m: \x1b[0m\x1b[0;32m"§"\x1b[0m',
        "NAME=\x1b[32m§\x1b[0m",
    ],
)
def test_text(form, name):
    given, expected = (form.replace("NAME", name).replace("§", each) for each in (SECRET, R))
    assert both_ways({"text": given}) == both_ways({"text": expected}) == {"text": expected}


@pytest.mark.parametrize(
    "text",
    [
        "user, password\nhost, port\n",
        "user,password\nhost,port = pair, 1\n",
        "name,kind\nlogin,password\nage,number\n",
        "| name | kind |\n|---|---|\n| password | text |\n| age | number |\n",
        'if token == "ETH" or password == "" or kind == "password":',
        'print("password == " + given + "!")',
        'variable "db_password" {\n}\nvariable "region" {\n  default = "north"\n}',
    ],
)
def test_ordinary_text_stays(text):
    assert both_ways({"text": text}) == {"text": text}


@pytest.mark.parametrize(
    "shape",
    [
        lambda x: {"columns": ["user", "password"], "rows": [["bob", x], ["ada", None]]},
        lambda x: {"columns": ["api_key", "id", "n"], "index": [[1]], "data": [[x, 1, [2]]]},
        lambda x: [{"ParameterKey": "DBPassword", "ParameterValue": x}],
        lambda x: {"option_name": "smtp_pass", "option_value": x, "other_value": "a"},
    ],
)
def test_data(shape):
    assert both_ways(shape(SECRET)) == shape(R)
    assert both_ways(shape(SECRET), defaults=FORMAT_1) == shape(SECRET)


def test_rows_that_are_tuples():
    def table(x):
        return {"rows": [{"$": "tuple", "items": [7, x]}], "columns": ["id", "password"]}

    assert Redactor(Rules()).data(table(SECRET), "in") == table(R)


def test_ordinary_numbers_in_a_secret_container_stay():
    def shape(x):
        ordinary = {"expires_in": 3600, "port": 5432, "level": 1, "rate": 0.25, "on": True}
        return {"credentials": {**ordinary, "ada": x, "pin": x, "password": x, "more": [x]}}

    assert both_ways(shape(482913)) == shape(R)
    assert both_ways({"secret": {"cvv": 123}}) == {"secret": {"cvv": R}}
    assert both_ways({"secret": {"ttl": 60}}, defaults=FORMAT_1) == {"secret": {"ttl": R}}
    assert both_ways({"pay": {"id": 60}}, fields=["pay"]) == {"pay": {"id": "[FIELD-i1]"}}
