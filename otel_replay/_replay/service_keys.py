"""The keys in a service's secret variables, with which its code compares a request's credentials.

A credential that was the value of such a variable has that variable's own placeholder on the tape.
The application may have read the variable long before the replay, so it is the request that is
adapted: it gets whatever the variable holds here. A wrong key has another placeholder, and stays
wrong.
"""

import os
from typing import Any
from urllib.parse import quote

from otel_replay._core.divergence import Divergence
from otel_replay._core.tape import Tape
from otel_replay._core.text import listed
from otel_replay._integrations.kinds import serves_requests
from otel_replay._wire.redact.ledger import OF_A_VARIABLE, REDACTED, placeholder_of_variable

_MOST_NAMED = 4
_CURE = "Use hmac.compare_digest, or put @tool on the function that checks them, and record again."


def placeholders(tape: Tape) -> dict[str, str]:
    """For each secret variable of a web request's process. Format 1 has one for them all."""
    names = tape.header["variables"] if serves_requests(tape.entry) else ()
    same = tape.header.get("same_values", {})
    return {
        name: REDACTED if tape.version == 1 else placeholder_of_variable(same.get(name, name))
        for name in names
    }


def local_values(tape: Tape) -> dict[str, str]:
    """This machine's value for each variable's placeholder in the request's head."""
    if tape.version == 1:
        return {}
    head = str(tape.header["arguments"])
    return {
        placeholder: os.environ[name].split(",")[0].strip()  # It may list several keys.
        for name, placeholder in placeholders(tape).items()
        if placeholder in head and _is_set_here(name)
    }


def put_in(data: Any, values: dict[str, str], is_url: bool = False) -> Any:
    """The recorded request, with `local_values` in it."""
    if isinstance(data, dict):
        return {name: put_in(each, values, name == "target") for name, each in data.items()}
    if isinstance(data, list):
        return [put_in(each, values) for each in data]
    for placeholder, value in values.items() if isinstance(data, str) else ():
        data = data.replace(placeholder, quote(value, "") if is_url else value)
    return data


def explain(divergence: Divergence, tape: Tape, was_refused: bool) -> None:
    """For a request that only one of the recording and the replay refused."""
    if not was_refused:
        divergence.causes.insert(0, _why_refused(tape))
        return
    if divergence.kind == "unrecorded":  # To supply an answer would only take it further astray.
        divergence.causes[:] = [each for each in divergence.causes if "--supply" not in each]
    divergence.causes.insert(
        0,
        "The recorded request was refused, and the replay did not come to that refusal. If the "
        "check is unchanged: its credentials are placeholders, so a wrong key can equal the right "
        f"one. {_CURE}",
    )


def _why_refused(tape: Tape) -> str:
    refused = "The application refused the request's credentials, which are placeholders on replay."
    head = str(tape.header["arguments"])
    body = str([event.output for event in tape.events if event.kind == "request"])
    marks = placeholders(tape)
    held = [name for name, mark in marks.items() if mark in head or mark in body]
    own = [
        name for name in held if _is_set_here(name) and (tape.version == 1 or marks[name] in body)
    ]
    if own:
        return (
            f"{refused} If the code compares one with {listed(own, _MOST_NAMED)}, unset that "
            "variable on this machine, and it gets the same placeholder."
        )
    if held and tape.version > 1:
        return (
            f"{refused} They held the value of {listed(held, _MOST_NAMED)}. If the check is "
            "unchanged, the application was imported while that had another value than now. Set "
            "it, to any value, before the import."
        )
    return f"{refused} {_CURE}"


def _is_set_here(name: str) -> bool:
    value = os.environ.get(name, "")
    return bool(value) and value != REDACTED and not OF_A_VARIABLE.re.fullmatch(value)
