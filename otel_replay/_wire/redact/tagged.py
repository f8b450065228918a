"""Redact tagged data: arguments, results and exceptions as the value codec writes them."""

import base64
from collections.abc import Callable
from itertools import starmap
from typing import Any

from otel_replay._core.values.columns import LONG
from otel_replay._wire.redact import names, pieces, statements, tables
from otel_replay._wire.redact.bodies import unlabelled_edits
from otel_replay._wire.redact.edits import edited, edited_bytes, to_bytes, to_text
from otel_replay._wire.redact.events import Events
from otel_replay._wire.redact.ledger import CREDENTIAL
from otel_replay._wire.redact.pickles import redacted_pickle
from otel_replay._wire.redact.scanner import Scanner
from otel_replay._wire.redact.sifting import SPELLED_OUT, Sieve

_MOST_PLAIN_KEYS = 500


class TaggedWalk:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._label = scanner.rules.label
        self._ledger = scanner.ledger
        self._follows_values = scanner.rules.defaults.follows_values
        self._plain_keys: set[str] = set()
        self._suspects: dict[int, tuple[list[Any], set[int]]] = {}
        """What was found in each long list, for the second pass that a new secret causes."""

    def whole(self, data: Any) -> Any:
        """Most values hold no secret, which one test of all their text shows."""
        texts: list[str] = []
        if self._follows_values and type(data) is not str and self._gather(data, texts):
            text = '"'.join([*texts, ""]).encode("ascii", "replace")
            if not self._scanner.suspects(text):
                return data
        known, is_second = len(self._ledger.anchors), bool(self._suspects)
        redacted = self.value(data)
        if is_second or len(self._ledger.anchors) == known:
            self._suspects.clear()
        return redacted

    def _gather(self, data: Any, texts: list[str]) -> bool:
        """Collects the keys and leaves. False at a secret name, or at what needs decoding."""
        if type(data) is list and len(data) >= LONG:
            return False  # `_items` sifts it.
        if type(data) is dict:
            if "base64" in data or any(map(self._label, data)):
                return False
            if type(text := data.get("statement")) is str and statements.has_slot(
                text, self._label
            ):
                return False
            texts += data
        for item in data.values() if type(data) is dict else data if type(data) is list else [data]:
            if type(item) is str:
                if "\n" in item and pieces.events_in(item):
                    return False
                texts.append(item)
            elif type(item) in (dict, list):
                if not self._gather(item, texts):
                    return False
            elif type(item) is int:
                texts.append(str(item))
            elif item is not None and type(item) not in (float, bool):
                return False
        return True

    def value(
        self, data: Any, label: str | None = None, doubtful: bool = False, key: str | None = ""
    ) -> Any:
        """`label` is that of a secret name above; `key` is the name above, None in a list."""
        if isinstance(data, str):
            if data and (label := self._scanner.verdict(label, data)):
                return self._scanner.field(data, label, doubtful)
            if self._follows_values and (events := pieces.events_in(data)):
                changed = pieces.searched(self._scanner, [*map(pieces.piece_of, events)])
                data = "".join(changed.get(index, event) for index, event in enumerate(events))
            if data.startswith(("data:", "event:", "id:")) and "\n\n" in data.replace("\r", ""):
                return self._events(data)
            return self._scanner.replaced(data)
        if isinstance(data, list):
            return self._items(data, label, doubtful, key)
        if isinstance(data, dict):
            if data.get("$") in SPELLED_OUT:
                return self._spelled(data, str(data.get("value")), label, doubtful)
            if "$" in data:
                return self._tagged(data, label, doubtful)
            is_schema = label and not doubtful and names.is_schema(data)
            redacted = self._fields(data, None if is_schema else label)
            return self._with_keys_redacted(redacted)
        if not isinstance(data, int | float | None):
            raise TypeError(
                f"A {type(data).__name__} is not tagged data, so it cannot be redacted."
            )
        if data is None or isinstance(data, bool):
            return data
        if label or (type(data) is int and self._ledger.is_learned(str(data))):
            return self._spelled(data, str(data), label, doubtful)
        return data

    def _spelled(self, data: Any, text: str, label: str | None, doubtful: bool) -> Any:
        """A number, an id or a date goes as its text would."""
        if label := self._scanner.verdict(label, text):
            return self._scanner.field(text, label, doubtful)
        is_secret = self._follows_values and self._ledger.is_learned(text)
        return self._ledger.known(text) if is_secret and text in self._ledger.placeholders else data

    def _items(self, items: list[Any], label: str | None, doubtful: bool, key: str | None) -> Any:
        if len(items) == 2 and (own := self._label(_name(items[0]))):
            is_pair = key is None or not names.is_name_list(key, items[1])
            if is_pair and not isinstance(items[1], list) and not names.is_strong(label):
                return [self.value(items[0]), self.value(items[1], own, doubtful=True)]
        if len(items) >= LONG and not label and self._follows_values:
            return self._sifted(items, doubtful)
        return [
            self.value(item, label or self._option_label(before, item), doubtful, None)
            for before, item in zip([None, *items], items, strict=False)
        ]

    def _sifted(self, items: list[Any], doubtful: bool) -> list[Any]:
        is_second = id(items) in self._suspects
        _, found = self._suspects.setdefault(id(items), (items, set()))
        if len(found) < len(items):
            found |= Sieve(self._scanner, only_known=is_second).suspects(items)
        # A text may be an option, which names the item after it.
        named = [at + 1 for at in found if type(items[at]) is str and at + 1 < len(items)]
        redacted = items.copy() if found else items
        for at in sorted(found.union(named)):
            label = self._option_label(items[at - 1], items[at]) if at else None
            redacted[at] = self.value(items[at], label, doubtful, None)
        return redacted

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
        if self._follows_values and type(fields.get("statement")) is str:
            fields = statements.by_column(fields, self._label, self.value)
            if label is None and statements.is_input(fields):
                text = statements.searched(fields.pop("statement"), self.value)
                redacted["statement"] = text
        for key, value in fields.items():
            own = self._label(key)
            if key in names.VALUE_KEYS:
                labels = (self._label(_name(fields.get(each))) for each in names.NAME_KEYS)
                own = next(filter(None, labels), own)
            elif key == "token" and any(each.lower().startswith("logprob") for each in fields):
                own = None
            elif self._follows_values and key in tables.ROW_KEYS:
                value = self._rows(value, fields)
            elif self._follows_values and (pair := names.pair_filled_by(key)):
                beside = (_name(fields[k]) for k in fields if names.pair_named_by(k) == pair)
                own = names.stronger(own, next(filter(None, map(self._label, beside)), None))
            redacted[key] = self._named(value, own, label, key)
        return redacted

    def _rows(self, rows: Any, table: dict[str, Any]) -> Any:
        """The rows, with the cells of secret columns redacted."""
        headings = (_listed(table.get(key)) for key in tables.COLUMN_KEYS)
        # A database's columns are fields, so a weak name such as `reset_token` counts too.
        columns = tables.secret_columns(
            next(filter(None, headings), None), self._label, weak="rowcount" in table
        )
        if "rowcount" in table:
            columns = tables.secret_columns(table.get("named"), self._label, weak=True) | columns

        def cell(at: int, value: Any) -> Any:
            return self.value(value, columns[at], doubtful=True) if at in columns else value

        return _mapped(rows, lambda _, row: _mapped(row, cell)) if columns else rows

    def _named(self, value: Any, own: str | None, above: str | None, key: str) -> Any:
        if above and not names.is_strong(own):
            number = _number(value)
            if number and self._scanner.spares_number(above, key, number):
                above = None
        label = own if above is None else names.stronger(own, names.inherited(above, key))
        return self.value(value, label, not own, key)

    def _with_keys_redacted(self, fields: dict[str, Any]) -> dict[str, Any]:
        text = "\n".join(fields).encode("ascii", "replace")
        # Each row of a table has the same keys, and `password` among them is always suspected.
        were_plain = self._plain_keys.issuperset(fields)
        if not (self._ledger.may_occur if were_plain else self._scanner.suspects)(text):
            return fields
        redacted = {}
        for number, (key, value) in enumerate(fields.items()):
            name = edited(key, self._scanner.prose(key, own_function=False))
            if name == key and key.isidentifier() and len(self._plain_keys) < _MOST_PLAIN_KEYS:
                self._plain_keys.add(key)
            redacted[f"{name} {number}" if name in redacted else name] = value
        return redacted

    def _tagged(self, data: dict[str, Any], label: str | None, doubtful: bool) -> dict[str, Any]:
        redacted = dict(data)
        for key, content in data.items():
            if key == "fields":
                redacted[key] = self._fields(content, label)
            elif key == "items" and label == names.WEAK_PASSWORD and len(content) == 2:
                # auth=(user, password), as HTTP clients take it.
                redacted[key] = [
                    self.value(content[0], names.WEAK),
                    self.value(content[1], CREDENTIAL),
                ]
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
        return [self.value(name), self._named(value, own, label, _name(name))]

    def _binary(self, encoded: str, label: str | None) -> str:
        raw = base64.b64decode(encoded)
        if label and not names.is_strong(label):
            # Raw bytes under a weak name are a key, unless there are too many for one.
            label = CREDENTIAL if 16 <= len(raw) <= 128 else None
        if label and raw:
            redacted = to_bytes(self._scanner.field(to_text(raw), label))
        else:
            inner = redacted_pickle(raw, self._pickled) if self._follows_values else raw
            redacted = edited_bytes(inner, unlabelled_edits(self._scanner, inner))
        return encoded if redacted is raw else base64.b64encode(redacted).decode()

    def _pickled(self, text: str, name: str) -> str:
        return str(self.value(text, self._label(name), doubtful=True))


def _number(data: Any) -> str:
    """The text of a number or a date."""
    if isinstance(data, dict):
        return str(data.get("value")) if data.get("$") in ("decimal", "date", "datetime") else ""
    return str(data) if isinstance(data, int | float) else ""


def _listed(data: Any) -> list[Any]:
    """The items of a list or a tuple."""
    items = data.get("items") if isinstance(data, dict) and "$" in data else data
    return items if isinstance(items, list) else []


def _mapped(data: Any, change: Callable[[int, Any], Any]) -> Any:
    items = list(starmap(change, enumerate(_listed(data))))
    return data if not items else items if isinstance(data, list) else {**data, "items": items}


def _name(data: Any) -> str:
    """The name that a value spells; HTTP libraries keep header names as bytes."""
    if isinstance(data, dict) and "$" in data:
        if len(encoded := data.get("base64", "")) < 140 and encoded:
            return to_text(base64.b64decode(encoded))
        data = data.get("text")
    return data if isinstance(data, str) else ""
