"""Redact tagged data: arguments, results and exceptions as the value codec writes them."""

import base64
from typing import Any

from otel_replay._wire.redact import names
from otel_replay._wire.redact.bodies import unlabelled_edits
from otel_replay._wire.redact.edits import edited, edited_bytes, to_bytes, to_text
from otel_replay._wire.redact.events import Events
from otel_replay._wire.redact.scanner import Scanner

# Under a secret name these become a placeholder, as a number does: a key may be a UUID.
_SPELLED_OUT = ("uuid", "int", "decimal", "date", "datetime")


class TaggedWalk:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._label = scanner.rules.label

    def value(
        self, data: Any, label: str | None = None, doubtful: bool = False, key: str | None = ""
    ) -> Any:
        """`label` is that of a secret name above; `key` is the name above, None in a list."""
        if isinstance(data, str):
            if label and data:
                return self._scanner.field(data, label, doubtful)
            if data.startswith(("data:", "event:", "id:")) and "\n\n" in data.replace("\r", ""):
                return self._events(data)
            return self._scanner.replaced(data)
        if isinstance(data, list):
            return self._items(data, label, doubtful, key)
        if isinstance(data, dict):
            if label and data.get("$") in _SPELLED_OUT:
                return self._scanner.field(str(data.get("value")), label, doubtful)
            if "$" in data:
                return self._tagged(data, label, doubtful)
            is_schema = label and not doubtful and names.is_schema(data)
            redacted = self._fields(data, None if is_schema else label)
            return self._with_keys_redacted(redacted)
        if not isinstance(data, int | float | None):
            raise TypeError(
                f"A {type(data).__name__} is not tagged data, so it cannot be redacted."
            )
        if label and data is not None and not isinstance(data, bool):
            return self._scanner.field(str(data), label, doubtful)
        return data

    def _items(self, items: list[Any], label: str | None, doubtful: bool, key: str | None) -> Any:
        if len(items) == 2 and (own := self._label(_name(items[0]))):
            is_pair = key is None or not names.is_name_list(key, items[1])
            if is_pair and not isinstance(items[1], list) and not label:
                return [self.value(items[0]), self.value(items[1], own, doubtful=True)]
        return [
            self.value(item, label or self._option_label(before, item), doubtful, None)
            for before, item in zip([None, *items], items, strict=False)
        ]

    def _option_label(self, before: Any, item: Any) -> str | None:
        """A command line as a list: ["--password", "…"]."""
        is_option = type(before) is str and before.startswith("--") and "=" not in before
        return self._label(before) if is_option and not str(item).startswith("--") else None

    def _events(self, text: str) -> str:
        """A streamed response as one text, where a secret may be split between deltas."""
        raw = to_bytes(text)
        return to_text(edited_bytes(raw, Events(self._scanner).edits(raw, True, False)[0]))

    def _fields(self, fields: dict[str, Any], label: str | None) -> dict[str, Any]:
        redacted = {}
        for key, value in fields.items():
            own = self._label(key)
            if key in names.VALUE_KEYS:
                labels = (self._label(_name(fields.get(each))) for each in names.NAME_KEYS)
                own = next(filter(None, labels), own)
            elif key == "token" and any(each.lower().startswith("logprob") for each in fields):
                own = None
            redacted[key] = self.value(value, own or label, not own, key)
        return redacted

    def _with_keys_redacted(self, fields: dict[str, Any]) -> dict[str, Any]:
        if not self._scanner.suspects("\n".join(fields).encode("ascii", "replace")):
            return fields
        redacted = {}
        for number, (key, value) in enumerate(fields.items()):
            name = edited(key, self._scanner.prose(key, own_function=False))
            redacted[f"{name} {number}" if name in redacted else name] = value
        return redacted

    def _tagged(self, data: dict[str, Any], label: str | None, doubtful: bool) -> dict[str, Any]:
        redacted = dict(data)
        for key, content in data.items():
            if key == "fields":
                redacted[key] = self._fields(content, label)
            elif key == "items":
                redacted[key] = self._items(content, label, doubtful, None)
            elif key == "pairs":
                redacted[key] = [self._pair(name, value, label) for name, value in content]
            elif key == "base64":
                redacted[key] = self._binary(content, label)
            elif key == "text":
                redacted[key] = self.value(content, label, doubtful)
        return redacted

    def _pair(self, name: Any, value: Any, label: str | None) -> list[Any]:
        own = self._label(_name(name))
        return [self.value(name), self.value(value, own or label, not own, _name(name))]

    def _binary(self, encoded: str, label: str | None) -> str:
        raw = base64.b64decode(encoded)
        if label and raw:
            redacted = to_bytes(self._scanner.field(to_text(raw), label))
        else:
            redacted = edited_bytes(raw, unlabelled_edits(self._scanner, raw))
        return encoded if redacted is raw else base64.b64encode(redacted).decode()


def _name(data: Any) -> str:
    """The name that a value spells; HTTP libraries keep header names as bytes."""
    if isinstance(data, dict) and "$" in data:
        if len(encoded := data.get("base64", "")) < 140 and encoded:
            return to_text(base64.b64decode(encoded))
        data = data.get("text")
    return data if isinstance(data, str) else ""
