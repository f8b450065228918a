"""What every command does in a terminal and in a pipe."""

import json
import os
import subprocess
import sys
from importlib.metadata import version

import pytest
from click.testing import CliRunner

from otel_replay._cli import main
from tests.support.app import App

AGENT = """
from otel_replay import replayable, tool

@tool
def echo(text):
    return text

@replayable
def run():
    return echo("\\u65e5\\u672c \\x1b[31m \\ud800")
"""
READERS = {
    "show": ["tape.jsonl"],
    "find": ["--file", "tape.jsonl"],
    "diff": ["tape.jsonl", "tape.jsonl"],
    "view": ["tape.jsonl"],
    "pull": ["tape.jsonl"],
    "replay": ["tape.jsonl", "--app", "agent"],
}


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("conventions")).write(AGENT)
    app.record()
    return app


def invoke(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.mark.parametrize("command", ["", *main.list_commands(None)])
def test_help_has_an_example_and_version_answers(command):
    done = invoke(*command.split(), "--help")
    assert (done.exit_code, done.stderr) == (0, "")
    assert f"otel-replay {command}" in done.stdout.partition("Example")[2]
    assert invoke(*command.split(), "-h").stdout == done.stdout
    assert invoke(*command.split(), "--version").stdout == f"otel-replay {version('otel-replay')}\n"


def test_the_list_of_commands_cuts_no_summary_short():
    assert "..." not in invoke("--help").stdout.partition("Commands:")[2]


@pytest.mark.parametrize("command", main.list_commands(None))
def test_wrong_usage_goes_to_stderr(command):
    done = invoke(command, "--no-such-option")
    assert (done.exit_code, done.stdout) == (2, "")
    assert "--help" in done.stderr or "-h" in done.stderr


@pytest.mark.parametrize("command", READERS)
def test_a_pipe_gets_the_result_without_colour_in_any_encoding(app, command):
    done = app.cli(command, *READERS[command], env={"PYTHONIOENCODING": "koi8-r"})
    assert done.code == 0, done.err
    assert done.out
    assert "\x1b" not in done.out + done.err


@pytest.mark.parametrize("command", READERS)
def test_a_missing_tape_is_told_on_stderr_or_as_json(command):
    given = [each.replace("tape", "missing") for each in READERS[command]]
    done = invoke(command, *given)
    assert (done.exit_code, done.stdout) == (3, "")
    assert "missing.jsonl" in done.stderr
    assert json.loads(invoke(command, *given, "--json").stdout)["status"] == "unusable"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("find", "Nowhere to search"),
        ("show", "Give TRACE"),
        ("show 4bf92f3577b34da6", "Where is trace"),
        ("replay 4bf92f3577b34da6 a3ce929d0e0e4736", "Where is trace"),
        ("view {} --ignore clock", "Add --app"),
        ("view {} --app agent --enter ehco -o -", "called no tool ehco"),
        ("replay {} --argument client=api", "NAME=MODULE:OBJECT"),
        ("record --out {0} --endpoint http://collector.invalid {0}", "one place"),
    ],
)
def test_a_command_line_that_cannot_work_exits_with_2(app, command, message):
    done = invoke(*(word.format(app.tape) for word in command.split()))
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


def started(app, command, output, env=()):
    return subprocess.Popen(
        [sys.executable, "-m", "otel_replay", command, *READERS[command]],
        cwd=app.folder,
        env=app.env | dict(env),
        stdout=output,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.mark.parametrize("command", READERS)
def test_a_closed_pipe_ends_it_quietly_and_is_not_taken_for_a_difference(app, command):
    reader, writer = os.pipe()
    os.close(reader)
    process = started(app, command, writer)
    os.close(writer)
    told = process.communicate(timeout=120)[1]
    assert "Traceback" not in told
    assert "BrokenPipe" not in told
    assert process.returncode == 141


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_colour_unless_it_is_turned_off(app, env, coloured):
    screen, terminal = os.openpty()
    started(app, "show", terminal, env).communicate(timeout=120)
    assert (b"\x1b[" in os.read(screen, 2**16)) == coloured
    os.close(screen)
    os.close(terminal)
