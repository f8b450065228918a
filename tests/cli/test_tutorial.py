"""Follows docs/tutorial.md as a reader would, and docs/AGENTS.md as a coding assistant would."""

import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"

# For each command in turn: a part of it, its exit code, and what the page says that it shows.
EXPECTED = [
    ("demo", 0, r"(?P<USER_ID>user-\d+) +WRONG"),
    ("find", 0, r"(?P<TRACE_ID>[0-9a-f]{32}).*\n\Z"),
    ("pull", 0, "wrong-day.json"),
    ("show", 0, "tool move_meeting"),
    ("view", 0, "wrong-day.html"),
    ("diff", 1, "Apia|Tokyo|Pago Pago|Lagos"),
    ("replay", 0, "^Reproduced"),
    (
        "--break-at",
        0,
        r"(?s)use_tool\(\).*\(Pdb\) \(datetime.date.*\(Pdb\) datetime.date.*Reproduced",
    ),
    ("--watch", 0, r"(?s)find_meeting.*today = \(datetime.date.*tool move_meeting.*Reproduced"),
    ("--watch", 0, r"(?s)\A(?!.*False.*False).*[0-9a-f]{32}[^\n]* = False\n"),
    ("--answer", 1, "^Diverged at step .*move_meeting"),
    ("pytest", 1, r"(?s)AssertionError: assert '\d{4}-.*1 failed"),
    ("pytest", 0, "1 passed"),
    ("--since", 1, r"runs: \d+ reproduced, 1 diverged\.\n\Z"),
]


def shell(app, command, folder, stdin=""):
    env = {
        **app.env,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        # The other plugins here take seconds to load.
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_ADDOPTS": "-p otel_replay",
    }
    how = {"shell": True, "capture_output": True, "text": True, "timeout": 120}
    return subprocess.run(command, cwd=folder, env=env, input=stdin, **how)


def test_the_tutorial_goes_from_a_user_id_to_a_test_that_the_fix_turns_green(app):
    page = PAGE.read_text()
    blocks = re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)
    folder, noted, expected = app.folder, {}, list(EXPECTED)
    for language, text in blocks:
        if language == "python":
            (folder / re.search(r"Save this as `(.*)`", page)[1]).write_text(text)
        elif language == "diff":
            old, new = (line[1:] for line in text.splitlines())
            app.edit(old, new, folder / "calendar_agent.py")
        for command in text.replace("\\\n", "").splitlines() if language == "sh" else ():
            if command.startswith("cd "):
                folder /= command.removeprefix("cd ")
                continue
            part, code, shown = expected.pop(0)
            assert part in command
            command = re.sub(r"[A-Z]+_ID", lambda name: noted[name[0]], command)
            done = shell(app, command, folder, dict(blocks)["pdb"])
            found = re.search(shown, done.stdout)
            assert (done.returncode, bool(found)) == (code, True), done.stdout + done.stderr
            noted.update(found.groupdict())
    assert not expected


@pytest.mark.slow
def test_an_assistant_gets_from_a_trace_id_to_a_regression_test(app):
    page = PAGE.with_name("AGENTS.md").read_text()
    blocks = [textwrap.dedent(text) for text in re.findall(r"(?s)```sh\n(.*?)```", page)]
    commands = [line for text in blocks for line in text.strip().splitlines()]
    folder, code = app.folder / "otel-replay-demo", "otel-replay-demo/calendar_agent.py"
    known = {
        "USER_ID": re.search(r"(user-\d+) +WRONG", app.cli("demo").out)[1],
        "SOURCE": "--file runs.jsonl",
        "APP": "calendar_agent",
        "FILE:LINE": f"calendar_agent.py:{app.line_of('return today', code)}",
        "EXPRESSION": "str(now.date() + timedelta(days=1)), today == now.date()",
        "ENTRY": "run_agent",
        "TOOL": "move_meeting",
        "ARGUMENT": "day",
    }

    def filled(text):
        return re.sub("|".join(known), lambda name: known[name[0]], text)

    def step(exit_code=0):
        done = shell(app, command := filled(commands.pop(0)), folder)
        assert done.returncode == exit_code, done.stdout + done.stderr
        return json.loads(done.stdout) if "--json" in command else done.stdout

    run = step()["runs"][-1]
    assert ("tomorrow" in run["said"], run["replayable"]) == (True, True)
    known["TRACE_ID"] = run["trace_id"]
    step()
    assert "move_meeting" in [event["name"] for event in step()["events"]]
    assert step()["status"] == "reproduced"
    (watch,) = step()["watches"]
    known["RIGHT_VALUE"], is_right = watch["value"].strip("()").split(", ")
    assert is_right == "False"
    wrong = [each["trace_id"] for each in step()["runs"] if "False" in str(each["watches"])]
    assert wrong == [run["trace_id"]]
    test = textwrap.dedent(re.search(r"(?s)```python\n(.*?)```", page)[1])
    (folder / "tests/test_bug.py").write_text(filled(test))
    assert "AssertionError: assert '" in step(1)
    app.edit("now.astimezone(meeting.start.tzinfo)", "now", code)
    assert "1 passed" in step()
    assert step(1)["counts"]["diverged"] == 1
    assert not commands
