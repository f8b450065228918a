"""`otel-replay record -m`, and scripts that draw on a terminal."""

import fcntl
import os
import pty
import struct
import subprocess
import sys
import termios

import pytest

from otel_replay._cli.script.terminal import drawn

STREAMS = ("stdin", "stdout", "stderr")
MAIN = """
import random, sys
from . import STARTED, words
print(__name__, __spec__.name, STARTED, words.GREETING, sys.argv[1:], random.random())
"""
LIVE = """
import logging, os, secrets, time, warnings
from rich.console import Console
from rich.live import Live
from rich.logging import RichHandler
from rich.panel import Panel
from rich.progress import track
from otel_replay import tool

@tool
def think():
    print("Not compared")
    time.sleep(0.3)
    return secrets.token_hex(40)

console = Console()
with console.status("Thinking"):
    answer = think()
with Live("", refresh_per_second=30) as live:
    for rows in (1, 3, 2):
        live.update("row\\n" * rows + "end")
        think()
    warnings.warn(f"Shown above the display by process {os.getpid()}")
for _ in track(range(2), description="Reading"):
    think()
console.print(Panel(answer, title="Answer"))
logging.basicConfig(handlers=[RichHandler(log_time_format="%S.%f")])
logging.warning("Done")
"""


@pytest.mark.parametrize(("name", "file"), [("shop.bots.chat", "bots/chat"), ("shop.bots", "")])
def test_a_module_or_a_package(app, name, file):
    app.write("import time; STARTED = time.time()", "shop/bots/__init__.py")
    app.write("GREETING = 'Hello'", "shop/bots/words.py")
    app.write(MAIN, f"shop/{file or 'bots/__main__'}.py")
    live = app.cli("record", "-m", name, "-m", "Oslo")
    assert live.out.startswith(f"__main__ {name}") and "['-m', 'Oslo']" in live.out, live.err
    assert live.err.endswith(f"otel-replay replay {name}.tape.jsonl --app {name}\n")
    assert app.replay(app=name, trace=f"{name}.tape.jsonl").reproduced["stdout"] == live.out


@pytest.mark.parametrize(
    ("arguments", "said"), [(["-m", "shop.nothing"], "no module"), (["shop.chat"], "put -m")]
)
def test_a_name_that_leads_nowhere(app, arguments, said):
    done = app.cli("record", *arguments)
    assert done.code == 2 and said in done.err and not list(app.folder.iterdir())


def test_a_live_display_is_compared_as_drawn(app):
    app.write(LIVE)
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 30, 57, 0, 0))
    command = [sys.executable, "-m", "otel_replay", "record", "-o", app.tape, "agent.py"]
    env = app.env | {"TERM": "xterm-256color"}
    process = subprocess.Popen(command, cwd=app.folder, env=env, **dict.fromkeys(STREAMS, theirs))
    os.close(theirs)
    with open(ours, "rb", buffering=0) as screen, pytest.raises(OSError):
        while screen.read(4096):
            pass
    assert process.wait(120) == 0
    lines = app.replay(app="agent.py", env={"TERM": "dumb"}).reproduced["stdout"].splitlines()
    assert lines[:3] == ["row", "row", "end"] and "100%" in lines[3]
    assert [len(line) for line in lines[4:-1]] == [57] * 4 and lines[-1] == "WARNING Done"
    app.edit('"Answer"', '"Reply"')
    assert app.replay(app="agent.py").divergence["differences"][0]["path"] == "result.stdout"


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("\x1b[1;31mred\x1b[0m\n", "red\n"),
        ("10%\r100%\r\n", "100%\n"),
        ("a\nb\nc\x1b[2K\x1b[1A\x1b[2K\rd", "a\nd"),
        ("a\nb\nc\x1b[2F\x1b[Jd", "d"),
        ("\x1b]8;id=1;file:///x\x1b\\link\x1b]8;;\x1b\\", "link"),
        ("ab\bc\x1b[5Gd\x1b[?25h", "ac  d"),
        ("first\n\x1b[2J\x1b[Hsecond", "first\nsecond"),
        ("\x1b[99999999999Aa\x1b", "a\x1b"),
    ],
)
def test_what_is_drawn(written, shown):
    assert drawn(written) == shown
