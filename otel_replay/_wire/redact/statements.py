"""SQL, where a literal or a parameter has no name but that of its column."""

from collections.abc import Callable
from typing import Any

from otel_replay._core import sql

Redact = Callable[[Any, str], Any]
"""Takes tagged data, and the label of its name."""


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
