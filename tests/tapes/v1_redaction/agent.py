"""Recorded in format 1, whose redaction rules removed both more and less than today's."""

import os

from otel_replay import replayable, tool

CHANGE = os.environ.get("CHANGE")
RANDOM = "q7Zk" + "2Xw9Lm4Vb8Rn3Tc6"


@tool
def read():
    return {"source": "pwd = os.getcwd()\n", "token": "ETH", "fernet_key": RANDOM, "pass": RANDOM}


@tool
def send(**details):
    return len(details)


@replayable
def run():
    found = read()
    send(**found)
    send(token="ETH", total_token=7, note="Forgot password: click", url="/browse?key=PROJ-12")
    send(jwt_key=RANDOM[::-1] if CHANGE == "key" else RANDOM, line=f"mysql -p{RANDOM}")
    send(code="pwd = os.getcwd()\nx = " + ("2" if CHANGE == "code" else "1"))
    yield from ("password=", "ab", "c123")
