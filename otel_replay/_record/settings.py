"""The processor's options. Each one that is not given comes from its OTEL_REPLAY_* variable."""

import json
import os
import pkgutil
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from otel_replay._wire import encryption
from otel_replay._wire.header import TOOL_NAME
from otel_replay._wire.redact import Rules
from otel_replay._wire.redact.patterns import READY

_BY_DEFAULT = ("clock", "rng", "db", "files", "processes", "environment", "rpc", "tokens")
_CAPTURES = (*_BY_DEFAULT, "secrets")
_VARIABLE = re.compile(r"[\w.*?\[\]!-]+")
_ON, _OFF = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


class BadVariable(ValueError):
    """A setting from the environment is wrong. That must not stop the application."""


@dataclass(frozen=True)
class Settings:
    recipients: list[bytes]
    app_packages: frozenset[str]
    captures: frozenset[str]
    environment: tuple[str, ...]
    tools: tuple[str, ...]
    instrument_httpx: bool
    attribute_length: int
    attributes_per_span: int
    max_bytes: int
    rules: Rules

    def hides_more_than(self, other: "Settings") -> bool:
        ours, theirs = self.rules, other.rules
        return bool(
            (self.recipients and not other.recipients)
            or (ours.function and not theirs.function)
            or ours.own_names - theirs.own_names
            or set(ours.ready) - set(theirs.ready)
            or set(ours.expressions) - set(theirs.expressions)
        )


def is_on(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() in _ON


def read_settings(given: dict[str, Any]) -> Settings:
    option = partial(_option, given)

    def number(name: str, default: int, least: int) -> int:
        def check(value: Any) -> int:
            if type(value) is not int or value < least:
                raise ValueError(f"{name} takes a whole number of at least {least}.")
            return value

        return int(option(name, default, lambda text: int(text) if text.isdigit() else text, check))

    return Settings(
        recipients=option("encrypt_to", (), _words, _recipients),
        app_packages=option("app_packages", (), _words, _packages),
        captures=option("capture", _BY_DEFAULT, _words, _captures),
        tools=option("tools", (), _words, _tools),
        environment=option("environment", (), _words, _variables),
        instrument_httpx=option("instrument_httpx", False, _boolean, bool),
        attribute_length=number("attribute_length", 2000, 64),
        attributes_per_span=number("attributes_per_span", 3, 1),
        max_bytes=number("max_bytes", 8 * 2**20, 1000),
        rules=read_rules(given),
    )


def read_rules(given: dict[str, Any]) -> Rules:
    option = partial(_option, given)
    return Rules(
        option("redact_fields", (), _words, lambda fields: Rules(fields=fields).fields),
        option("redact_patterns", (), _patterns, lambda found: Rules(patterns=found).patterns),
        option("redact", None, pkgutil.resolve_name, lambda fn: Rules(function=fn).function),
    )


def _option(
    given: dict[str, Any],
    name: str,
    default: Any,
    parse: Callable[[str], Any],
    check: Callable[[Any], Any],
) -> Any:
    variable = f"OTEL_REPLAY_{name.upper()}"
    if name in given:
        return check(given[name])
    text = os.environ.get(variable)
    # An empty key is most likely a secret that was not filled in, and no wish for cleartext.
    if text is None or (not text.strip() and name != "encrypt_to"):
        return check(default)
    try:
        return check(parse(text.strip()))
    except Exception as error:  # Importing a redact function may raise anything.
        raise BadVariable(f"{variable} is wrong. {error}") from None


def _words(text: str) -> list[str]:
    return re.split(r"[,\s]+", text.strip(", "))


def _patterns(text: str) -> Any:
    # A regular expression may hold commas, so those come as a JSON list.
    if re.fullmatch(r"""\[\s*(["']).*\1\s*\]""", text, re.DOTALL):
        try:
            return json.loads(text)
        except ValueError:
            raise ValueError(
                "A list is JSON, with double quotes and doubled backslashes."
            ) from None
    # Ready names are picked out, since as part of an expression they would redact nothing.
    parts = text.split(",")
    ready = [name for part in parts if _is_ready(part) for name in part.lower().split()]
    rest = ",".join(part for part in parts if not _is_ready(part))
    return [*ready, rest.strip()] if rest else ready


def _is_ready(text: str) -> bool:
    return set(text.lower().split()) <= READY.keys()


def _boolean(text: str) -> bool:
    if text.lower() not in (*_ON, *_OFF):
        raise ValueError("Set it to true or false.")
    return text.lower() in _ON


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _recipients(keys: Any) -> list[bytes]:
    return encryption.public_keys(_listed(keys))


def _packages(names: Any) -> frozenset[str]:
    if not all(isinstance(name, str) for name in _listed(names)):
        raise ValueError("app_packages takes the names of top-level packages, such as 'myapp'.")
    return frozenset(name.partition(".")[0] for name in _listed(names))


def _tools(names: Any) -> tuple[str, ...]:
    if not all(isinstance(each, str) and TOOL_NAME.fullmatch(each) for each in _listed(names)):
        raise ValueError(
            "tools takes a list of names with a colon after the module, such as "
            "['pkg.mod:Class.method', 'pkg.mod:function']."
        )
    return tuple(sorted(set(_listed(names))))


def _variables(names: Any) -> tuple[str, ...]:
    if not all(isinstance(each, str) and _VARIABLE.fullmatch(each) for each in _listed(names)):
        raise ValueError(
            "environment takes a list of variables' names, such as ['FLAG_*', 'TIER']."
        )
    return tuple(_listed(names))


def _captures(names: Any) -> frozenset[str]:
    chosen = frozenset(_listed(names)) - {"none"}
    if not chosen <= set(_CAPTURES):
        raise ValueError(f"capture takes any of {', '.join(_CAPTURES)}, or none.")
    return chosen
