"""The demo and the quickstart, run as a user runs them."""

import json
import re
import shlex
import subprocess
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest

from otel_replay._cli._demo import calendar_agent, folder
from otel_replay._sources import iter_traces
from tests.services.fixtures import free_address
from tests.support.app import App
from tests.support.servers import API_KEY, Call, Reply, Server, Turn

pytestmark = pytest.mark.slow

QUICKSTART = Path(__file__).resolve().parents[2] / "examples" / "quickstart.py"
# The Etc zones have their signs reversed: this is UTC+14, where the day begins.
FAR_EAST = {"TZ": "Etc/GMT-14"}


def printed_commands(out):
    lines = out.partition("Try next")[2].splitlines()[3:]
    return {line: shlex.split(line) for line in map(str.strip, lines)}


def words(done):
    assert done.code == 0, done.out + done.err
    return " ".join(done.out.split())


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("a folder"))
    dead = f"http://{free_address()}"
    settings = {"OTEL_SDK_DISABLED": "true", "OTEL_REPLAY_CAPTURE": "none", "HTTP_PROXY": dead}
    app.done = app.cli("demo", env=FAR_EAST | settings)
    return app


def test_the_story_is_told_and_true(demo):
    told = words(demo.done)
    assert demo.done.err == ""
    assert "\x1b" not in told
    assert "a local stand-in" in told
    wrong_day, wrong_person = re.search(r"WRONG moved it to (.+?), emailed (\S+)", told).groups()
    right_day, right_person = re.search(r"Tomorrow is (.+?), when (\S+) chairs", told).groups()
    assert wrong_day != right_day
    assert wrong_person != right_person
    assert "The bug does not come back." in told
    assert f'the same wrong result: "Moved it to {wrong_day} and emailed {wrong_person}."' in told
    assert f'- recorded: "{wrong_day[-10:]}" + now: "{right_day[-10:]}"' in told


def test_the_archive_has_every_run_with_its_user_and_client_spans(demo):
    traces = list(iter_traces(demo.folder / folder.ARCHIVE))
    assert f"the tapes of {len(traces)} runs" in words(demo.done)
    for spans in traces:
        assert sum("user.id" in span.attributes for span in spans) == 1
        chats = {span.span_id for span in spans if span.name == "chat stand-in"}
        assert sorted(span.parent_id for span in spans if span.name == "POST") == sorted(chats)
        assert len(chats) == 4


def test_the_printed_commands_work_when_pasted_in_another_time_zone(demo):
    expected = {
        "find": (0, "run_agent"),
        "show": (0, "move_meeting"),
        "view": (0, ""),
        "replay": (0, "Reproduced"),
        "--pdb": (1, "(Pdb) 'tomorrow'"),
        "diff": (1, "move_meeting"),
    }
    env = {**demo.env, "TZ": "Etc/GMT+12", "OPENAI_API_KEY": API_KEY, "BROWSER": "true"}
    for line, command in printed_commands(demo.done.out).items():
        code, text = expected.pop("--pdb" if "--pdb" in command else command[1])
        done = subprocess.run(
            line,
            shell=True,
            cwd=demo.folder,
            env=env,
            input="p arguments['day']\nc\n",
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert (done.returncode, text in done.stdout) == (code, True), done.stdout + done.stderr
    assert not expected


def test_the_fix_leaves_a_good_run_as_it_was(demo):
    assert "Moved" in demo.replay(trace=folder.GOOD_TAPE, app=folder.FIXED_AGENT).reproduced


def test_the_bug_is_within_reach_at_every_hour_in_every_zone():
    def zone(hours):
        return timezone(timedelta(hours=hours))

    for quarter in range(96):
        instant = datetime(2028, 2, 29, tzinfo=UTC) + timedelta(minutes=15 * quarter)
        for user in range(-48, 57):
            now = instant.astimezone(zone(user / 4))
            days = set()
            for hours in (user / 4, *calendar_agent.OFFICES.values()):
                meeting = calendar_agent.Meeting("", "", now.astimezone(zone(hours)), "")
                days.add(calendar_agent.resolve_day("tomorrow", now, meeting))
            assert days > {now.date() + timedelta(days=1)}


def test_through_a_collector_and_jaeger_over_an_earlier_demo(app, pipeline):
    mine = {"calendar_agent.py": "# My fix.\n", "bad.json": "{}", "test_mine.py": "# My test.\n"}
    for name, text in mine.items():
        app.write(text, folder.FOLDER / name)
    done = app.cli(
        "demo",
        "--endpoint",
        pipeline.otlp_grpc,
        "--protocol",
        "grpc",
        "--jaeger",
        pipeline.jaeger_url,
    )
    assert re.search(rf"replay \w{{32}} --jaeger {pipeline.jaeger_url} \S+ \S+ Repro", words(done))

    assert (app.folder / folder.FOLDER / "test_mine.py").read_text() == mine.pop("test_mine.py")
    for name, text in mine.items():
        aside = folder.FOLDER / ".earlier" / "1" / name
        assert str(aside) in done.out
        assert (app.folder / aside).read_text() == text


def test_a_second_run_moves_only_the_tapes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert folder.prepare() == []
    for number in "12":
        folder.ARCHIVE.write_text(number)
        (moved,) = folder.prepare()
        assert (moved.parent.name, moved.read_text()) == (number, number)


def test_an_odd_model_that_never_trips_the_bug(app):
    replies = iter(
        [
            Turn("I am a \x1b[31mlanguage model."),
            Turn(calls=[Call("no_such_tool", {}), Call("move_meeting", {"day": 7})]),
            Turn(calls=[Call("find_meeting", {"title": "review"})]),
            Turn(calls=[Call("move_meeting", {"meeting_id": "review-user-1002", "day": "soon"})]),
            Turn(
                "Tomorrow it is.",
                [Call("move_meeting", {"meeting_id": "review-user-1002", "day": "2001-01-01"})],
            ),
            Turn("Done \x1b[2J"),
        ]
    )
    with Server(lambda _: next(replies)) as server:
        model = ("--base-url", f"{server.url}/v1/", "--model", "odd")
        done = app.cli("demo", *model, "--runs", 2, env={"OPENAI_API_KEY": API_KEY})
    told = words(done)
    assert "other moved nothing, emailed nobody" in told
    assert "other moved it to Monday 2001-01-01" in told
    assert "The bug did not come in 2 runs, of which 0 went right." in told
    assert "Reproduced, with no live call, to the same result" in told
    assert "stand-in" not in told
    assert "\x1b" not in told
    assert len(server.requests) == 6
    assert server.requests[0].headers["Authorization"] == f"Bearer {API_KEY}"
    assert not (app.folder / folder.BAD_TAPE).exists()
    assert API_KEY not in json.dumps(
        app.cli("show", *list(printed_commands(done.out).values())[1][2:], "--json").json
    )


def test_a_model_that_refuses_the_key(app):
    with Server() as server:
        server.routes["/v1/chat/completions"] = lambda _: Reply(f"Bad key {API_KEY}", 401)
        model = ("--base-url", f"{server.url}/v1", "--model", "any")
        done = app.cli("demo", *model, env={"OPENAI_API_KEY": API_KEY})
    assert (done.code, len(server.requests)) == (1, 1)
    assert "answered 401: Bad key ...\n" in done.err
    assert "OPENAI_API_KEY" in done.err


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--model", "any"], 2, "together"),
        (["--jaeger", "http://{}"], 2, "Give --endpoint"),
        (["--base-url", "http://{}/v1", "--model", "any"], 1, "cannot be reached"),
        (["--endpoint", "http://{}"], 1, "did not take the spans"),
    ],
)
def test_what_stops_the_demo_is_explained(app, arguments, code, message):
    arguments = [each.format(free_address()) for each in arguments]
    done = app.cli("demo", *arguments, env={"OTEL_EXPORTER_OTLP_TIMEOUT": "1"})
    assert (done.code, message in done.err, "Traceback" in done.err) == (code, True, False), (
        done.err
    )


def test_a_file_in_the_folders_place_is_kept(app):
    app.write("mine", folder.FOLDER)
    done = app.cli("demo")
    assert (done.code, "another folder" in done.err) == (1, True)
    assert (app.folder / folder.FOLDER).read_text() == "mine"


def test_the_quickstart_replays_with_the_model_stopped_and_no_key(app):
    with Server() as server:
        done = app.run(QUICKSTART, env=server.env)
    assert done.code == 0, done.err
    answer, _, command = done.out.splitlines()
    env = {"OPENAI_BASE_URL": server.env["OPENAI_BASE_URL"]}
    assert app.cli(*shlex.split(command)[1:], "--json", env=env).reproduced == answer
    assert len(server.requests) == 2
