"""SQL, where a literal or a parameter has no name but that of its column."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from otel_replay._core import sql

Redact = Callable[[Any, str], Any]
"""Takes tagged data, and the label of its name."""


# They stand for `=` and `:` while a statement is searched, and mean nothing to the search.
_EQUALS, _COLON = "\ue03d", "\ue03a"
_HIDDEN = str.maketrans("=:", _EQUALS + _COLON)
_SHOWN = str.maketrans(_EQUALS + _COLON, "=:")
_INPUT = {"statement", "parameters", "batch", "autocommit"}


def is_input(fields: dict[str, Any]) -> bool:
    """Whether these are a statement and its parameters, and no prose under the same name."""
    text = fields.get("statement")
    return type(text) is str and fields.keys() <= _INPUT and sql.is_query(text)


def searched(text: str, search: Callable[[str], str]) -> str:
    """`password = $1` and `token = excluded.token` hold no secret, though they look like one."""
    if _EQUALS in text or _COLON in text:
        return search(text)
    hidden = _without_assignments(text)
    found = search(hidden)
    return text if found == hidden else found.translate(_SHOWN)


@sql.cached
def _without_assignments(text: str) -> str:
    found, parts, end = sql.tokens(text), list[str](), 0
    for token, following in pairwise(found):
        # MySQL takes text in double quotes. A column in them has a table's name before it.
        is_quoted = following.kind == "name" and not text.startswith(".", following.end)
        is_value = following.kind == "literal" or is_quoted
        if token.kind in ("sign", "parameter") and not is_value:
            parts += text[end : token.start], text[token.start : token.end].translate(_HIDDEN)
            end = token.end
    return "".join([*parts, text[end:]])


def has_slot(text: str, label: Callable[[str], str | None]) -> bool:
    """Whether a secret column gets a value. A quick test of the text would miss `(api_key)`."""
    return any(map(label, _filled_columns(text)))


@sql.cached
def _filled_columns(text: str) -> frozenset[str]:
    return frozenset(slot.column for slot in sql.slots(text))


def _is_value(column: str) -> bool:
    return column.lower().endswith("value")


def _setting(fields: dict[str, Any]) -> str:
    """A table of settings has a value's name in another column: `WHERE key = 'smtp_password'`."""
    slots = sql.slots(fields["statement"])
    naming = [slot for slot in slots if slot.column.lower().endswith(("key", "name"))]
    if len(naming) != 1:
        return ""
    if (key := naming[0].key) is None:
        return naming[0].token.text.strip("'")
    given = fields.get("parameters")
    by_key = dict(enumerate(given)) if isinstance(given, list) else given
    name = by_key.get(key) if isinstance(by_key, dict) else None
    return name if type(name) is str else ""


def other_names(fields: dict[str, Any], columns: list[str]) -> list[str] | None:
    """What else the statement calls each column of its result, if it has a name for any."""
    aliases = sql.aliases(fields["statement"])
    if not aliases and "value" not in " ".join(columns).lower():
        return None
    found = [
        (_is_value(each) and _setting(fields)) or aliases.get(each.lower(), "") for each in columns
    ]
    return found if any(found) else None


def by_column(
    fields: dict[str, Any], label: Callable[[str], str | None], redact: Redact
) -> dict[str, Any]:
    """`fields` has a `statement`, and may have its `parameters` or a `batch` of them."""
    text: str = fields["statement"]
    setting = _setting(fields)
    secret = [
        (slot, own)
        for slot in sql.slots(text)
        if (own := label(slot.column) or (_is_value(slot.column) and label(setting)))
    ]
    labels = {slot.key: own for slot, own in secret if slot.key is not None}
    for slot, own in reversed(secret):
        if slot.key is None and slot.token.text.endswith("'"):
            start, end = text.index("'", slot.token.start) + 1, slot.token.end - 1
            text = f"{text[:start]}{redact(text[start:end], own)}{text[end:]}"

    def each(given: Any) -> Any:
        if isinstance(given, list):
            return [redact(v, labels[at]) if at in labels else v for at, v in enumerate(given)]
        if isinstance(given, dict) and "$" not in given:
            return {k: redact(v, labels[k]) if k in labels else v for k, v in given.items()}
        return given

    changed = {**fields, "statement": text}
    if "parameters" in fields:
        changed["parameters"] = each(fields["parameters"])
    if isinstance(fields.get("batch"), list):
        changed["batch"] = list(map(each, fields["batch"]))
    return changed
