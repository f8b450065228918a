"""Make up keys from the expressions in a gitleaks.toml, and see which of them are redacted."""

import random
import re
import string
import tomllib
import warnings
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from otel_replay._wire.redact import Redactor, Rules

# Such a rule knows a key only by a name or a command beside it, and so gives no format.
_BY_CONTEXT = re.compile(r"\{0,20\}\)|curl|kind:|<add|secret_key|_session=")
_SAMPLES = 20


def formats(path: Path) -> Iterator[tuple[str, bool]]:
    """Each rule that gives a format, and whether every key made from it was redacted."""
    chance = random.Random(0)
    for rule in tomllib.loads(path.read_text())["rules"]:
        if "regex" in rule and not _BY_CONTEXT.search(rule["regex"]):
            keys = [_made_up(_parsed(rule["regex"]), chance) for _ in range(_SAMPLES)]
            yield rule["id"], all(map(_is_redacted, keys))


def _is_redacted(key: str) -> bool:
    return "REDACTED" in Redactor(Rules()).text(f"It is {key} here", "in")


def _parsed(expression: str):
    """Go's syntax as Python's."""
    for go, python in (("(?i)", ""), ("[[:alnum:]]", "[A-Za-z0-9]"), (r"\z", "$")):
        expression = expression.replace(go, python)
    with warnings.catch_warnings(action="ignore"):
        return import_module("re._parser").parse(expression)


def _made_up(tree, chance: random.Random) -> str:
    return "".join(_part(code.name, argument, chance) for code, argument in tree)


def _part(kind: str, argument, chance: random.Random) -> str:
    if kind == "LITERAL":
        return chr(argument)
    if kind == "SUBPATTERN":
        return _made_up(argument[-1], chance)
    if kind == "BRANCH":
        return _made_up(chance.choice(argument[1]), chance)
    if kind.endswith("_REPEAT"):
        least, most, inner = argument
        times = chance.randint(max(least, min(most, 12)), min(most, least + 24))
        return "".join(_made_up(inner, chance) for _ in range(times))
    if kind == "IN":
        members = "".join(_members(code.name, value) for code, value in argument)
        usual = [each for each in members if each.isalnum()]
        return " " if argument[0][0].name == "NEGATE" else chance.choice(usual or members)
    return "." if kind == "ANY" else ""


def _members(kind: str, value) -> str:
    if kind == "RANGE":
        return "".join(map(chr, range(value[0], value[1] + 1)))
    if kind == "CATEGORY":
        named = {"CATEGORY_DIGIT": string.digits, "CATEGORY_SPACE": " "}
        return named.get(str(value), string.ascii_letters + string.digits)
    return chr(value) if kind == "LITERAL" else ""
