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
    return search(_without_assignments(text)).translate(_SHOWN)


@sql.cached
def _without_assignments(text: str) -> str:
    found, parts, end = sql.tokens(text), [], 0
    for token, following in pairwise(found):
        # MySQL takes text in double quotes. A column in them has a table's name before it.
        is_quoted = following.kind == "name" and not text.startswith(".", following.end)
        is_value = following.kind == "literal" or is_quoted
        if token.kind in ("sign", "parameter") and not is_value:
            parts += text[end : token.start], text[token.start : token.end].translate(_HIDDEN)
            end = token.end
    return "".join([*parts, text[end:]])


def by_column(
    fields: dict[str, Any], label: Callable[[str], str | None], redact: Redact
) -> dict[str, Any]:
    """`fields` has a `statement`, and may have its `parameters` or a `batch` of them."""
    text: str = fields["statement"]
    secret = [(slot, own) for slot in sql.slots(text) if (own := label(slot.column))]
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
