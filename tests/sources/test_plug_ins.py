"""Other packages' trace stores, and `--source`. tests/test_extend.py installs a whole plug-in."""

import json
import sys
import traceback
from dataclasses import asdict

import pytest
from click.testing import CliRunner

import otel_replay
from otel_replay._cli import main
from otel_replay._sources import Query, Source, fetch_trace, search
from tests.sources.samples import TRACE_ID, trace, v3

SPANS = trace()
SECRET = "not-a-" + "real-secret"
STORES = """
import json, pathlib
from otel_replay.extend import TraceStore

class Rows(TraceStore):
    def trace(self, trace_id):
        for row in self.request("/rows", {"v": 2}, json={"trace": trace_id}).json():
            yield self.span(**row)

    def search(self, query):
        return self.request("/ids").json()

    @staticmethod
    def read_link(link):
        url, found, trace_id = link.partition("/#/trace/")
        return (url, trace_id) if found else None

class Folder(TraceStore):
    def trace(self, trace_id):
        return [self.span(**row) for row in json.loads(pathlib.Path(self.url).read_text())]

class Raises(TraceStore):
    def trace(self, trace_id):
        raise KeyError(f"\\x1b[2J{self.url}")

class GivesDicts(TraceStore):
    def trace(self, trace_id):
        return [{"trace_id": trace_id}]

class Empty(TraceStore):
    pass
"""
POINTS = """
[otel_replay.sources]
rows = their_stores:Rows
folder = their_stores:Folder
raises = their_stores:Raises
dicts = their_stores:GivesDicts
empty = their_stores:Empty
absent = no_such_module:Store
other = json:JSONDecoder
jaeger = their_stores:Raises
"""


@pytest.fixture(autouse=True)
def plugged_in(tmp_path, monkeypatch):
    (tmp_path / "their_stores.py").write_text(STORES)
    (info := tmp_path / "their_stores-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: their-stores\nVersion: 1\n")
    (info / "entry_points.txt").write_text(POINTS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("OTEL_REPLAY_WAIT", "0")
    yield
    sys.modules.pop("their_stores", None)


def rows(spans=SPANS):
    kinds = {1: "INTERNAL", 3: "client"}
    return json.dumps([asdict(span) | {"kind": kinds[span.kind]} for span in spans])


def read(trace=TRACE_ID, **where):
    return fetch_trace(trace, Source.configured(**where), bool)


def test_a_store_may_post_or_speak_no_http(serve, tmp_path):
    server = serve(lambda _: (200, rows(SPANS + trace("f" * 32))))
    assert read(source=f"rows={server.url}/api/v3/") == SPANS
    assert server.requests[0][0] == "/api/v3/rows?v=2"
    assert json.loads(server.posted[0]) == {"trace": TRACE_ID}
    (tmp_path / "rows.json").write_text(rows())
    assert read(source=f"Folder={tmp_path / 'rows.json'}") == SPANS


def test_our_stores_are_kinds_too_and_keep_their_names(serve, monkeypatch):
    server = serve(lambda _: (200, v3(SPANS)))
    assert read(source=f"jaeger={server.url}") == read(source=f"tempo={server.url}") == SPANS
    monkeypatch.setenv("OTEL_REPLAY_SOURCE", f"tempo={server.url}/first")
    monkeypatch.setenv("OTEL_REPLAY_JAEGER", server.url)
    assert read() == SPANS
    assert [path.partition(TRACE_ID)[0] for path, _ in server.requests] == [
        "/api/v3/traces/",
        "/api/v2/traces/",
        "/first/api/v2/traces/",
    ]


def test_a_package_with_broken_metadata_hides_no_store(serve, tmp_path):
    (info := tmp_path / "broken-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[console_scripts]\nno equals sign\n")
    server = serve(lambda path: (200, v3(SPANS) if "v3" in path else rows()))
    assert read(source=f"rows={server.url}") == read(f"{server.url}/trace/{TRACE_ID}") == SPANS


def test_credentials_go_to_their_own_origin_only(serve, monkeypatch):
    other = serve(lambda _: (200, rows()))
    own = serve(lambda path: (307, "", {"Location": other.url + path}))
    monkeypatch.setenv("OTEL_REPLAY_SOURCE", "rows=" + own.url.replace("//", f"//me:{SECRET}@"))
    monkeypatch.setenv("OTEL_REPLAY_SOURCE_HEADERS", f"X-Key={SECRET}")
    for pasted in (TRACE_ID, f"{own.url}/#/trace/{TRACE_ID}", f"{other.url}/#/trace/{TRACE_ID}"):
        assert read(pasted) == SPANS
    assert read(source=f"rows={other.url}") == SPANS

    sent = [(it["X-Key"], it["Authorization"].split()[0]) for _, it in own.requests]
    assert sent == [(SECRET, "Basic")] * 2
    assert [(it["X-Key"], it["Authorization"]) for _, it in other.requests] == [(None, None)] * 4
    assert list(map(json.loads, other.posted)) == [{"trace": TRACE_ID}] * 4
    assert SECRET not in repr(Source.configured())


def test_broken_plug_ins_do_not_spoil_a_link(serve):
    server = serve(lambda _: (200, rows()))
    assert read(f"{server.url}/#/trace/{TRACE_ID}") == SPANS


def test_what_a_search_gives_is_fetched_checked_and_not_repeated(serve):
    early = trace("e" * 32, start_ns=10**17)
    ids = json.dumps(["d" * 32, TRACE_ID.lstrip("0"), TRACE_ID, "e" * 32])
    server = serve(lambda path: (200, ids if path == "/ids" else rows(SPANS + early)))
    source = Source.configured(source=f"rows={server.url}")
    assert list(search(source, Query(since_ns=10**18))) == [SPANS]


@pytest.mark.parametrize(
    ("source", "answer", "message"),
    [
        ("URL?a=b", None, "must be KIND=URL"),
        ("rows=", None, "must be KIND=URL"),
        ("zipkin=URL", None, "called 'zipkin'. These are installed: absent, dicts, empty, folder"),
        ("absent=URL", None, "cannot be loaded from no_such_module:Store (ModuleNotFoundError"),
        ("other=URL", None, "must be a subclass of otel_replay.extend.TraceStore"),
        ("empty=URL", None, "it has no trace method"),
        ("raises=URL", None, "The reader for raises failed (KeyError: "),
        ("dicts=URL", None, "must give what self.span()"),
        ("rows=URL", (200, "[]"), "Rows at http://127.0.0.1"),
        ("rows=URL", (200, rows().replace(TRACE_ID, "x")), "malformed field"),
        ("rows=URL", (200, rows()[:-9]), "cut off"),
        ("rows=URL", (200, "<html>"), "does not answer like Rows's query API"),
        ("rows=URL", (500, f"no {SECRET}"), "status 500: 'no ***'"),
        ("rows=URL", (401, ""), "did not accept the credentials"),
    ],
)
def test_each_failure_has_a_plain_message(serve, source, answer, message):
    source = source.replace("URL", serve(lambda _: answer).url.replace("//", f"//me:{SECRET}@"))
    with pytest.raises(otel_replay.TapeError) as caught:
        otel_replay.load(TRACE_ID, source=source)
    assert message in str(caught.value)
    assert "\x1b" not in str(caught.value)
    assert SECRET not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (f"show {TRACE_ID} --source zipkin=x", 2, "no kind of trace store called 'zipkin'"),
        (f"show {TRACE_ID} --source rows", 2, "must be KIND=URL"),
        (f"show {TRACE_ID} --source rows=x --file y", 2, "only one of --source"),
        (f"pull {TRACE_ID} --source absent=x", 3, "cannot be loaded"),
        ("find --source absent=x", 3, "cannot be loaded"),
        ("find --source folder=x", 2, "Searching Folder is not supported"),
    ],
)
def test_the_commands_say_what_is_wrong(arguments, code, message):
    done = CliRunner().invoke(main, arguments.split(), catch_exceptions=False)
    assert (done.exit_code, message in done.output) == (code, True), done.output
