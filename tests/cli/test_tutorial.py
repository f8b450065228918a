"""Follows docs/tutorial.md as a reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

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
    ("--answer", 1, "^Diverged at step .*move_meeting"),
    ("pytest", 1, r"(?s)AssertionError: assert '\d{4}-.*1 failed"),
    ("pytest", 0, "1 passed"),
    ("--since", 1, r"runs: \d+ reproduced, 1 diverged\.\n\Z"),
]


def test_the_tutorial_goes_from_a_user_id_to_a_test_that_the_fix_turns_green(app):
    page = PAGE.read_text()
    blocks = re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)
    folder, noted, expected = app.folder, {}, list(EXPECTED)
    env = {
        **app.env,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        # The other plugins here take seconds to load.
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_ADDOPTS": "-p otel_replay",
    }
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
            done = subprocess.run(
                re.sub(r"[A-Z]+_ID", lambda name: noted[name[0]], command),
                shell=True,
                cwd=folder,
                env=env,
                input=dict(blocks)["pdb"],
                capture_output=True,
                text=True,
                timeout=120,
            )
            found = re.search(shown, done.stdout)
            assert (done.returncode, bool(found)) == (code, True), done.stdout + done.stderr
            noted.update(found.groupdict())
    assert not expected
