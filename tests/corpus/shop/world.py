"""What the agents share. Each agent is a public `@replayable` function that takes a question."""

import os
import secrets

STYLE = "Be brief."
"""Every agent has this in a prompt. The corpus edits it, and the replay must then diverge."""


def effect(what):
    """For a tool's body. The mark goes where no seal hides it, and the answer is always new."""
    os.write(2, f"\nEFFECT {what}\n".encode())
    return f"{what} {secrets.token_hex(4)}"
