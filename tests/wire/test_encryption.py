import stat
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

import otel_replay
from otel_replay import TapeError
from otel_replay._cli import main
from tests.support import forging
from tests.support.app import App
from tests.support.servers import Server

AGENT = """
import os, httpx
from otel_replay import flag, intercept, replayable, tool

@tool
def diagnose(patient):
    raise LookupError(f"no chart for {patient}")

@replayable
def run(patient):
    httpx.get(f"{os.environ['SERVER']}/patients/{patient}?name={patient}")
    intercept("db", f"select {patient}", lambda: patient)
    flag(f"{patient} complained")
    diagnose(patient)
"""
SCRIPT = """
try:
    agent.run("Zebulon")
except LookupError as error:
    print(error)
"""


def keygen(path):
    done = CliRunner().invoke(main, ["keygen", "--out", str(path)])
    assert done.exit_code == 0, done.output
    return SimpleNamespace(file=path, public=done.stdout.strip(), text=path.read_text())


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    return SimpleNamespace(**{name: keygen(folder / name) for name in ("old", "new", "other")})


@pytest.fixture(scope="module")
def locked(tmp_path_factory, keys):
    app = App(tmp_path_factory.mktemp("locked")).write(AGENT)
    with Server() as server:
        app.env["SERVER"] = server.url
        both = {"OTEL_REPLAY_ENCRYPT_TO": f"{keys.old.public}, {keys.new.public}\n"}
        app.record(SCRIPT, options="instrument_httpx=True", env=both)
    return app


def test_keygen_prints_only_the_public_key_and_never_overwrites(keys):
    assert keys.old.public.startswith("otel-replay-public-") and len(keys.old.public.split()) == 1
    assert stat.S_IMODE(keys.old.file.stat().st_mode) == 0o600
    again = CliRunner().invoke(main, ["keygen", "--out", str(keys.old.file)])
    assert (again.exit_code, keys.old.file.read_text()) == (2, keys.old.text)


def test_without_the_key_there_are_labels_only(locked):
    assert "Zebulon" not in locked.tape.read_text()
    assert b"Zebulon" not in forging.stream_of(locked.spans())
    spans = {span.name: span for span in locked.spans()}
    assert spans["execute_tool diagnose"].attributes["error.type"] == "LookupError"
    assert spans["invoke_agent run"].attributes["otel_replay.flagged"] is True


def test_either_key_of_a_rotation_opens_it(locked, keys):
    assert "no chart for Zebulon" in locked.replay("--key", keys.old.file).reproduced
    tape = otel_replay.load(locked.tape, key=[keys.other.file, keys.new.file])
    assert "Flagged: Zebulon complained" in tape.notes


def test_a_missing_key_exits_with_3(locked):
    done = locked.replay()
    assert (done.code, done.json["status"]) == (3, "unusable")
    assert "is encrypted" in done.json["reason"] and "--key" in done.json["reason"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.splitlines()[-1].encode(),
        lambda text: f'  OTEL_REPLAY_KEY="{text.splitlines()[-1]}"  \n\n'.encode(),
        lambda text: text.replace("\n", "\\n").encode(),
        lambda text: text.upper().encode(),
        lambda text: f"{text[:-30]}\n{text[-30:]}".encode(),
        lambda text: (text.strip() + text.splitlines()[-1]).encode(),
    ],
    ids=["windows", "utf-16", "bare", "dotenv", "escaped", "upper case", "wrapped", "run together"],
)
def test_a_key_file_as_users_save_it(locked, keys, tmp_path, saved):
    (tmp_path / "key").write_bytes(saved(keys.new.text))
    assert otel_replay.load(locked.tape, key=tmp_path / "key").entry == "agent:run"


def test_the_variable_holds_a_file_or_the_key_itself(locked, keys, monkeypatch):
    for value in (str(keys.old.file), keys.old.text):
        monkeypatch.setenv("OTEL_REPLAY_KEY", value)
        assert otel_replay.load(locked.tape).entry == "agent:run"


def test_each_wrong_key_gets_its_own_message(locked, keys, tmp_path):
    (tmp_path / "public").write_text(keys.old.public)
    (tmp_path / "short").write_text(keys.old.text[:-9])
    for key, message in [
        (keys.other.file, f"Wrong key.*you gave {keys.other.text.split()[2]}"),
        (keys.old.public, "That is the public key"),
        (tmp_path / "public", "only a public key"),
        (tmp_path / "short", "no whole private key"),
        (tmp_path / "missing", "Cannot read the key file"),
        (keys.old.text.split()[-1][:-9], "^The key holds no whole private key"),
    ]:
        with pytest.raises(TapeError, match=message):
            otel_replay.load(locked.tape, key=key)


def test_any_byte_changed_under_a_mended_checksum_is_refused(locked, keys, tmp_path):
    spans = locked.spans()
    stream, messages = forging.stream_of(spans), set()
    original = otel_replay.load(locked.tape, key=keys.old.file)
    for at in range(0, len(stream), 3):
        forged = stream[:at] + bytes([stream[at] ^ 0x41]) + stream[at + 1 :]
        pieces = [forged[start : start + 100] for start in range(0, len(forged), 100)]
        file = forging.save(forging.with_stream(spans, *pieces), tmp_path / "forged.json")
        try:  # The other recipient's slot is not ours to check.
            assert otel_replay.load(file, key=keys.old.file).events == original.events
            assert 85 <= at < 169
        except TapeError as error:
            messages.add(str(error))
    assert any("payload has been tampered with" in each for each in messages)
    assert all("tampered with" in each or "Wrong key" in each for each in messages), messages


def test_a_bad_key_setting_never_gives_cleartext(app, keys):
    app.write("from otel_replay import replayable\nrun = replayable(lambda: 'ran')")
    bad = ["", " ", "none", keys.old.public[:-1], f"{keys.old.public},x", keys.old.text.split()[-1]]
    script = f"""
        import os
        for value in {bad!r}:
            provider.add_span_processor(otel_replay.ReplaySpanProcessor())
            os.environ["OTEL_REPLAY_ENCRYPT_TO"] = value
            provider.add_span_processor(otel_replay.ReplaySpanProcessor())
            print(agent.run())
            del os.environ["OTEL_REPLAY_ENCRYPT_TO"]
        for value in [*{bad!r}, None, [None]]:
            provider.add_span_processor(otel_replay.ReplaySpanProcessor())
            try:
                otel_replay.ReplaySpanProcessor(encrypt_to=value)
            except ValueError:
                print(agent.run())
    """
    done = app.record(script)
    assert done.out.split() == ["ran"] * (2 * len(bad) + 2)
    assert done.err.count("records nothing: OTEL_REPLAY_ENCRYPT_TO is wrong") == len(bad)
    assert bad[-1] not in done.err
    assert not app.tape.exists()
