import base64
import copy
import json
import re
from urllib.parse import quote, urlencode, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_replay._wire.redact import Redactor, Rules, names

SECRET = "tr0ub" + "4dor-x9"
FILL = "aB3dE5gH7j" * 10
JSON = "application/json"
R, R1 = "[REDACTED]", "[REDACTED-1]"


def fresh(**rules):
    return Redactor(Rules(**rules))


def as_json(value, redactor=None, series="in"):
    return json.loads((redactor or fresh()).body(json.dumps(value).encode(), JSON, series))


KEYS = [
    "sk-" + FILL[:48],
    "sk-" + "proj-" + FILL,
    "sk-" + "ant-api03-" + FILL,
    "AK" + "IA" + "A1B2C3D4E5F6G7H8",
    "gh" + "p_" + FILL[:36],
    "github" + "_pat_" + FILL[:60],
    "AI" + "za" + FILL[:35],
    "xo" + "xb-1234567890-" + FILL[:24],
    "sk" + "_live_" + FILL[:24],
    "hf" + "_" + FILL[:34],
    "123456789:" + "AA" + FILL[:33],
    "ey" + "J" + FILL[:20] + ".ey" + "J" + FILL[:40] + "." + FILL[:43],
    "-----BEGIN RSA " + f"PRIVATE KEY-----\n{FILL}\n{FILL}==\n-----END RSA PRIVATE KEY-----",
]


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
@pytest.mark.parametrize("around", ["use {} now", "é\n{}.", "“{}”", "{}"])
def test_key_formats(key, around):
    assert fresh().text(around.format(key), "in") == around.format(R)
    assert as_json({"a": around.format(key)}) == {"a": around.format(R)}


@pytest.mark.parametrize(
    "form",
    [
        "password={}",
        "failed: password={}, user=bob",
        "DB_PASSWORD = '{}'",
        "export OPENAI_API_KEY={}\nexport A=1",
        "password: {}\nuser: bob",
        "API key: {}",
        "my password is {}.",
        "Login(user='bob', password='{}')",
        "{{'client_secret': '{}', 'id': 3}}",
        "[(b'x-api-key', b'{}')]",
        "{{'name': 'password', 'value': '{}'}}",
        'Error 400: {{"token": "{}"}} from the server',
        r"got {{\"password\": \"{}\"}}",
        "Authorization: Bearer {}",
        "curl -H 'X-Thing: Bearer {}'",
        "mysql --password {} db",
        "Server=x;Pwd={};Database=y",
        "see https://example.com/a?key={}&b=1 for more",
        "Cookie: sid={}",
        "**Password:** {}",
        "user.password\n  Too short [type=string_too_short, input_value='{}', input_type=str]",
        "- **API key**: `{}`",
        'api_key = """{}"""',
        "Command '['deploy', '--api-key', '{}']' failed",
        "ALTER USER bob WITH PASSWORD '{}'",
        "<a><ns:Password>{}</ns:Password></a>",
        "<password><![CDATA[{}]]></password>",
        '<user password="{}"/>',
        'settings["password"] = "{}"',
    ],
)
def test_named_values_in_text(form):
    assert fresh().text(form.format(SECRET), "in") == form.format(R)
    assert fresh().text(form.format(R), "in") == form.format(R)
    assert as_json([form.format(SECRET)]) == [form.format(R)]


@pytest.mark.parametrize(
    "name",
    [
        *("password", "Passwd", "secret", "clientSecret", "api_key", "X-Goog-Api-Key", "apikey"),
        *(
            "Authorization",
            "access_token",
            "smtp_pass",
            "PRIVATE_KEY",
            "db_password",
            "SessionToken",
        ),
        *("aws_secret_access_key", "password2", "api_keys", "credentials", "AccessKeyId", "jwt"),
    ],
)
def test_secret_names(name):
    assert as_json({name: "x y"}) == fresh().data({name: "x y"}, "in") == {name: R}
    assert fresh().headers([(name, "x y")], "in") == [(name, R)]


ORDINARY = {
    "max_tokens": 5,
    "usage": {"input_tokens": 1, "token_count": 2},
    "next_page_token": "abc123456",
    "logprobs": [{"token": "Hello", "logprob": -0.1}],
    "key": "colour",
    "idempotency_key": FILL,
    "prompt_cache_key": "abc12345",
    "primary_keys_1": "7f0c1d52-93ab-4e1f-8a66-0b5d2c9e4a17",
    "signature": FILL,
    "password": None,
    "secret": False,
    "api_key": "",
    "text": "Unexpected token: foo. The password is wrong. Basic art; a task-management-system.",
    "advice": "Add correct Cookie: header to request. Args: password: password to use",
    "code": "def login(password: str): return password == other",
    "columns": ["password", "email"],
    "parameters": {
        "properties": {"password": {"type": "string", "description": "The password"}},
        "required": ["password", "address1"],
    },
}


def test_pw_is_a_password_where_it_looks_like_one():
    given = {"pw": "Tr0ub4dor&3", "DB_PW": "hunter2x9!", "PW": "Palau"}

    assert fresh().data(given, "sub") == {"pw": "[REDACTED]", "DB_PW": "[REDACTED]", "PW": "Palau"}
    assert "Tr0ub" not in fresh().text(json.dumps(given), "sub")


def test_ordinary_fields_stay():
    body = json.dumps(ORDINARY).encode()
    assert fresh().body(body, JSON, "in") is body
    assert fresh().data(ORDINARY, "in") == ORDINARY


@pytest.mark.parametrize("depth", range(5))
@pytest.mark.parametrize("value", ['a"b\\', "é😀\n", 1234])
def test_json_inside_strings(depth, value):
    def nested(secret):
        inner = {"é": "😀", "password": secret, "after": 1}
        for _ in range(depth):
            inner = {"arguments": json.dumps(inner)}
        return json.dumps(inner).encode()

    assert fresh().body(nested(value), JSON, "in") == nested(R)


def test_names_and_signs_written_as_escapes():
    body = rb'{"pass\u0077ord" : "x", "a":"{\u0022secret\u0022:\u0022y\u0022}"}'
    expected = body.replace(b'"x"', b'"[REDACTED]"').replace(b"2y", b"2[REDACTED]")
    assert fresh().body(body, JSON, "in") == expected


def test_pairs_and_containers():
    def shape(x):
        return {
            "headers": [["Authorization", x], ["Accept", "json"]],
            "env": [{"name": "DB_PASSWORD", "value": x}, {"value": x, "name": "secret"}],
            "credentials": {"user": x, "more": [x, {"deep": x}], "on": True},
        }

    assert as_json(shape("abc")) == fresh().data(shape("abc"), "in") == shape(R)


def test_tagged_data():
    def shape(x):
        def binary(raw):
            return {"$": "bytes", "base64": base64.b64encode(raw.encode()).decode()}

        return [
            {"$": "dataclass", "type": "m.Secret", "fields": {"password": x, "n": 1}},
            {"$": "tuple", "items": ["Authorization", x]},
            {"$": "tuple", "items": [binary("x-api-key"), binary(x)]},
            {"$": "dict", "pairs": [["token", x], [1, "one"]]},
            {"$": "path", "text": f"/a/{x}"},
            {"$": "enum", "name": SECRET, "value": SECRET},
            binary(f"a {x}"),
        ]

    given = shape(SECRET)
    before = copy.deepcopy(given)
    assert fresh().data(given, "out") == shape(R1)
    assert given == before


@pytest.mark.parametrize(
    "form",
    [
        "https://example.com/v1?alt=sse&key={}",
        "https://example.com/#access_token={}&state=1",
        "https://example.com/o?X-Amz-Expires=60&X-Amz-Signature={}",
        "https://example.com/o?sv=1&sig={}",
        "https://example.com/cb?code={}&country=US",
        "https://hooks.slack.com/services/{}",
        "https://api.telegram.org/bot{}/sendMessage",
        "https://example.com/?next=https%3A%2F%2Fexample.com%2F%3Ftoken%3D{}%26a%3D1",
    ],
)
def test_urls(form):
    for value in (FILL[:30], R, quote(R)):
        assert fresh().url(form.format(value), "in") == form.format(R)


def test_a_connection_string_still_parses():
    for password in (SECRET, R1, "REDACTED-1"):
        redacted = fresh(patterns=["email"]).text(
            f"postgresql://app:{password}@db.example.com/x", "out"
        )
        assert urlsplit(redacted).netloc == "app:REDACTED-1@db.example.com"


def test_userinfo():
    redactor = fresh()
    expected = "https://REDACTED@example.com/a?code=US"
    assert redactor.url(f"https://bob:{SECRET}@example.com/a?code=US", "in") == expected
    assert redactor.url(expected, "in") == expected
    assert redactor.text(SECRET, "in") == R


def test_headers():
    def shape(x):
        return [
            ("X-Echo", x),
            ("Cookie", f"a={x}; b={x}"),
            ("Set-Cookie", f"sid={x}; Path=/; HttpOnly"),
            ("Set-Cookie", f"b={x}"),
            ("Location", f"/next?token={x}"),
            ("x-ratelimit-remaining-tokens", "5"),
        ]

    assert fresh().headers(shape(SECRET), "in") == shape(R)


def test_a_header_that_was_clean_is_redacted_once_its_value_is_a_secret():
    redactor, headers = fresh(), [("x-request-id", FILL[:30]), ("x-echo", SECRET)]
    assert redactor.headers(headers, "out") == headers
    redactor.data({"password": SECRET}, "out")
    assert redactor.headers(headers, "out") == [headers[0], ("x-echo", R1)]
    assert fresh().headers(headers, "out") == headers


@pytest.mark.parametrize("before", ["", "x ", "v1.", "path/", "\\n", "\\u00e9"])
def test_a_key_is_found_wherever_a_word_begins(before):
    assert fresh().text(before + KEYS[0], "in") == before + R


@pytest.mark.parametrize("name", ["appid", "app_id", "session-id", "JSESSIONID"])
def test_an_id_that_is_a_credential(name):
    url = "https://example.com/?id=7&{}={}".format
    assert fresh().url(url(name, SECRET), "in") == url(name, R)


def test_forms():
    def form(secret, to):
        return f"grant_type=password&password={secret}&note=hi+{to}".encode()

    kind = "application/x-www-form-urlencoded"
    expected = form(R, "[EMAIL-i1]")
    assert fresh(patterns=["email"]).body(form("a+%26b", "b%40example.com"), kind, "in") == expected
    assert fresh().body(form(quote(R), quote("[EMAIL-i1]")), kind, "in") == expected


def test_multipart_and_binary():
    def upload(field, inside):
        return (
            f'--b1\r\nContent-Disposition: form-data; name="file"\r\n\r\n\0\xff{inside}\0\r\n'
            f'--b1\r\nContent-Disposition: form-data; name="api_key"\r\n\r\n{field}\r\n--b1--\r\n'
        ).encode("latin-1")

    redacted = fresh().body(upload(SECRET, SECRET), "multipart/form-data; boundary=b1", "in")
    assert redacted == upload(R, R.ljust(len(SECRET), "*"))


def test_a_known_value_goes_everywhere_in_any_escaping():
    value = 'p@ss "wörd"/1'
    redactor = fresh()
    assert redactor.data({"a": f"is {value}", "password": value}, "in")["a"] == f"is {R}"
    assert as_json([json.dumps([value])], redactor) == [json.dumps([R])]
    assert redactor.url("https://example.com/?" + urlencode({"q": value}), "in").endswith(f"q={R}")


def test_many_known_values():
    redactor = fresh()
    redactor.data([{"password": f"value-{n}-x"} for n in range(200)], "out")
    assert redactor.text("a value-150-x b", "in") == "a [REDACTED-151] b"


@pytest.mark.parametrize(
    "word", ["test", "dummy", "not-needed", "placeholder", "ollama", "lm-studio", "anything"]
)
def test_stand_in_keys_are_not_learned(word):
    redactor = fresh()
    redactor.headers([("Authorization", f"Bearer {word}"), ("x-api-key", word)], "in")
    redactor.url(f"https://example.com/?key={word}", "in")
    redactor.data({"api_key": word}, "in")
    assert redactor.text(f"a {word} b", "in") == f"a {word} b"


def test_what_a_call_fetches_goes_by_the_name_of_the_call():
    redactor, value = fresh(), "Zq9" + "x7Lp" * 3
    assert redactor.answer("get_order", value, "out") == value
    assert redactor.answer("reset_password", value, "out") == value
    assert redactor.answer("get_token", "not found", "out") == "not found"
    assert redactor.answer("fetch_access_token", value, "out") == R1
    assert redactor.text(f"sent {value}", "in") == f"sent {R1}"


def test_numbering_by_series():
    redactor = fresh(patterns=["email"], fields=["ssn"])
    assert redactor.text("a@example.com b@example.com", "out") == "[EMAIL-1] [EMAIL-2]"
    assert redactor.text("c@example.com", "sub") == "[EMAIL-s1]"
    assert redactor.text("d@example.com, b@example.com.", "in") == "[EMAIL-i1], [EMAIL-2]."
    assert as_json({"customerSSN": 1, "x": 1}, redactor) == {"customerSSN": "[FIELD-i1]", "x": 1}


def test_phones_and_cards():
    text = "+44 20 7946 0958, (415) 555-0134, 4111 1111 1111 1111"
    rest = ", 4111 1111 1111 1112, 2026-01-02 10:00, 1700000000000"
    redacted = fresh(patterns=["phone", "card"]).text(text + rest, "out")
    assert redacted == "[PHONE-1], [PHONE-2], [CARD-1]" + rest
    assert fresh().text(text, "out") == text


def test_a_function_sees_free_text_and_may_fail():
    redactor = fresh(function=lambda text: text.replace("Falcon", '"x"'))
    assert as_json({"a": ["Falcon secret=abc1"]}, redactor) == {"a": [f'"x" secret={R}']}
    url = redactor.url("https://example.com/Falcon?q=Falcon&n=1", "in")
    assert url == "https://example.com/%22x%22?q=%22x%22&n=1"
    with pytest.raises(ZeroDivisionError):
        fresh(function=lambda text: 1 / 0).text("a", "in")


@pytest.mark.parametrize(
    "rules",
    [
        {"fields": "ssn"},
        {"fields": [""]},
        {"patterns": ["("]},
        {"patterns": ["a*"]},
        {"function": 1},
    ],
)
def test_bad_settings(rules):
    with pytest.raises(ValueError, match="redact"):
        Rules(**rules)


def test_rules_travel_without_literal_secrets():
    rules = Rules(
        ["ssn"], ["email", re.compile(r"\bacme-\d+\b", re.I), SECRET, "Project (Owl|Elk)"]
    )
    described = json.dumps(rules.describe())
    assert SECRET not in described and "Owl" not in described
    text = f"ACME-1 a@example.com {SECRET}"
    alone = Redactor(Rules.from_description(json.loads(described)))
    assert alone.text(text, "out") == f"[MATCH-1] [EMAIL-1] {SECRET}"
    helped = Redactor(Rules.from_description(json.loads(described), rules))
    assert helped.text(text, "out") == "[MATCH-1] [EMAIL-1] [PRIVATE-1]"


@pytest.mark.parametrize(
    "data",
    [None, {"fields": "a"}, {"ready": ["(a+)+b"]}, {"patterns": [[1, 0]]}]
    + [
        {"patterns": [[p, 32]]}
        for p in (r"(\w+)+!", r"(aa|\w)+!", r".*.*.*x", r"\w+@x", r"(\w+)\1", "(")
    ],
)
def test_unsafe_rules_on_a_tape_are_refused(data):
    with pytest.raises(ValueError, match="tape"):
        Rules.from_description(data)


PARTS = [
    *("password", "token", "=", ": ", '"', "'", " ", "\n", "\\", "&", ",", "é", "{", "}", "]"),
    *(SECRET, KEYS[0], "a@example.com", "%40", "?key=", "Bearer ", "https://u:", "@h/", "x1"),
]


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from(PARTS), max_size=10).map("".join))
def test_text_in_json_is_redacted_as_it_is_alone(text):
    alone = fresh(patterns=["email"]).text(text, "out")
    assert as_json({"a": text}, fresh(patterns=["email"]), "out") == {"a": alone}


@pytest.mark.parametrize("name", names.STRONG)
@pytest.mark.parametrize("form", ['{{"{}": "abc123"}}', "{}=abc123", "{}2 = abc123", "--{} abc123"])
def test_the_quick_test_misses_no_name(name, form):
    assert "abc123" not in fresh().text(form.format(name), "in")


def test_values_as_the_codec_writes_them():
    given = {
        "api_key": {"$": "uuid", "value": "0" * 32},
        "secrets": {"$": "list", "id": 1, "items": ["abc"]},
        "raw": {"$": "tuple", "items": [{"$": "bytes", "text": t} for t in ("Cookie", "a=b")]},
    }
    redacted = fresh().data(given, "in")
    assert redacted["api_key"] == R
    assert redacted["secrets"] == {"$": "list", "id": 1, "items": [R]}
    assert redacted["raw"]["items"][1] == {"$": "bytes", "text": R}


def test_untagged_data_is_refused_rather_than_passed():
    with pytest.raises(TypeError, match="tuple"):
        fresh().data([("password", SECRET)], "in")
