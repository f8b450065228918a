import pytest

from otel_replay._record.settings import BadVariable, read_settings


def from_variables(monkeypatch, given=(), **variables):
    for name, text in variables.items():
        monkeypatch.setenv(f"OTEL_REPLAY_{name.upper()}", text)
    return read_settings(dict(given))


def test_variables_as_people_write_them(monkeypatch):
    settings = from_variables(
        monkeypatch,
        app_packages="shop, billing.api,",
        capture="clock",
        instrument_httpx="TRUE ",
        max_bytes=" 5000\n",
        attribute_length="",
        redact_fields="ssn,x-pin",
        redact_patterns="email, card",
        redact="string:capwords",
    )
    assert settings.app_packages == {"shop", "billing"}
    assert (settings.captures, settings.instrument_httpx) == ({"clock"}, True)
    assert (settings.max_bytes, settings.attribute_length) == (5000, 2000)
    assert (settings.rules.fields, settings.rules.ready) == (("ssn", "x-pin"), ("email", "card"))
    assert settings.rules.function("a b") == "A B"


@pytest.mark.parametrize(
    ("text", "patterns"),
    [
        (r"ID-\d{2,4}", (r"ID-\d{2,4}",)),
        (r'["email", "ID-\\d{2,4}"]', ("email", r"ID-\d{2,4}")),
        (r'[ "email" ]', ("email",)),
        (r"email,ID-\d{2,4},card", ("email", "card", r"ID-\d{2,4}")),
        ("EMAIL, Phone", ("email", "phone")),
    ],
)
def test_patterns_in_a_variable(monkeypatch, text, patterns):
    assert from_variables(monkeypatch, redact_patterns=text).rules.patterns == patterns


def test_an_argument_wins_over_its_variable(monkeypatch):
    assert from_variables(monkeypatch, {"max_bytes": 2000}, max_bytes="oops").max_bytes == 2000


@pytest.mark.parametrize(
    ("name", "text", "cure"),
    [
        ("max_bytes", "8MB", "whole number"),
        ("attribute_length", "10", "at least 64"),
        ("capture", "time", "clock, rng"),
        ("instrument_httpx", "maybe", "true or false"),
        ("redact_patterns", "(", "not a regular expression"),
        ("redact_patterns", "['email', 'card']", "JSON"),
        ("redact", "no_such_module:hide", "No module named"),
    ],
)
def test_a_bad_variable_is_named_with_its_cure(monkeypatch, name, text, cure):
    with pytest.raises(BadVariable, match=f"OTEL_REPLAY_{name.upper()} is wrong.*{cure}"):
        from_variables(monkeypatch, **{name: text})


def test_a_provider_that_the_processor_is_not_on_warns_once(app):
    done = app.python("""
        import otel_replay
        from opentelemetry.sdk.trace import TracerProvider
        TracerProvider().add_span_processor(otel_replay.ReplaySpanProcessor())
        run = otel_replay.replayable(lambda: 1)
        print(run() + run())
    """)
    assert (done.json, done.err.count("tracer_provider=provider")) == (2, 1)


def test_the_sdks_attribute_limit_is_kept_to(app):
    app.write("import os, otel_replay\n@otel_replay.replayable\ndef run(text): return len(text)")
    limit = {"OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "256"}
    app.record("import os; agent.run(os.urandom(3000).hex())", env=limit)
    assert app.replay().reproduced == 6000
