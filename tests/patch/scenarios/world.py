"""What a scenario acts on."""

import os
from contextlib import ExitStack, contextmanager
from pathlib import Path

URL = os.environ.get("SERVER", "")
EFFECTS = Path("effects")
"""A line for each effect. Other processes and the test's servers write here too."""


def act(what="acted"):
    with EFFECTS.open("a") as file:
        file.write(f"{what}\n")
    return what


def forget():
    EFFECTS.write_text("")


def effects():
    return sorted(EFFECTS.read_text().splitlines())


@contextmanager
def all_of(managers):
    with ExitStack() as stack:
        for manager in managers:
            stack.enter_context(manager)
        yield
