"""Walk JSON by position. It may be cut short, or be a part from the middle of a document."""

import json
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from otel_replay._core.errors import ours
from otel_replay._wire.redact import names, tables
from otel_replay._wire.redact.edits import Edit, Lazy, in_literal, shifted, unescaped

if TYPE_CHECKING:
    from otel_replay._wire.redact.scanner import Scanner

_INSIDE = r'[^"\\]*+(?:\\.?[^"\\]*+)*+'
_NUMBER = r"-?\d[\d.eE+-]*+(?=[\s,\]}]|\Z)"
_TOKEN = Lazy(
    rf'(?s)[\s,]*+(?:"({_INSIDE})(?:"(\s*+:)?|\Z)|([\[{{])|([\]}}])|({_NUMBER})'
    r"|true|false|null|NaN|-?Infinity)"
)
_STRING, _KEY, _OPEN, _CLOSE = 1, 2, 3, 4
_LAST_OF_TWO = Lazy(rf'(?s)\s*+,\s*+(?:"({_INSIDE})"|{_NUMBER})\s*+\]')
_NAME_NEXT = Lazy(r'\s*+,\s*+"(?:[Nn]ame|[Kk]ey)"\s*+:\s*+"([^"\\]{1,100})"')
_LONGEST_SCHEMA = 4096


@dataclass(slots=True)
class _Container:
    is_list: bool
    key: str = ""
    in_list: bool = False
    # The label of a secret name above: all leaves go.
    label: str | None = None
    # The label that a first item, or a "name" field, gives to the value beside it.
    named: str | None = None
    items: int = 0
    # The shared word of `ParameterKey` and `ParameterValue`, and the label that the first gives.
    pair: tuple[str, str] | None = None
    # The labels of a table's secret columns, held by the table, its list of rows, and each row.
    columns: dict[int, str] | None = None


class JsonWalk:
    def __init__(self, scanner: "Scanner", text: str) -> None:
        self.edits: list[Edit] = []
        self._scanner = scanner
        self._label = scanner.rules.label
        self._text = text
        self._follows_values = scanner.rules.defaults.follows_values

    def run(self, at: int, whole: bool) -> int:
        """Read one value, or if `whole` all that there is. Returns where the JSON ends."""
        stack = [_Container(is_list=False)]
        key = ""
        next_token = _TOKEN.re.match
        while token := next_token(self._text, at):
            at, kind, inside = token.end(), token.lastindex, stack[-1]
            if kind == _KEY:
                key = unescaped(token[_STRING])
                self._key(token, key)
                continue
            if kind == _OPEN:
                stack.append(self._opened(token, key, inside))
            elif kind == _CLOSE:
                if len(stack) > 1:
                    stack.pop()
                if len(stack) == 1 and not whole:
                    break
            elif kind:
                self._scalar(token, kind, key, inside)
            inside.items += 1
            key = ""
        return at

    def _key(self, token: re.Match[str], key: str) -> None:
        scanner = self._scanner
        if scanner.suspects(key.encode("ascii", "replace")):
            edits = scanner.prose(key, own_function=False)
            self.edits += shifted(in_literal(token[_STRING], edits), token.start(_STRING))

    def _own_label(self, token: re.Match[str], key: str, inside: _Container) -> str | None:
        if inside.is_list:
            in_column = inside.in_list and inside.columns and inside.columns.get(inside.items)
            return in_column or inside.named
        if inside.pair and inside.pair[0] == names.pair_filled_by(key):
            return names.stronger(self._label(key), inside.pair[1])
        if key in names.VALUE_KEYS:
            after = _NAME_NEXT.re.match(self._text, token.end())
            return inside.named or (after and self._label(after[1])) or self._label(key)
        if key == "token":
            around = self._text[max(token.start() - 120, 0) : token.end() + 120]
            if '"logprob' in around.lower():
                return None
        return self._label(key)

    def _opened(self, token: re.Match[str], key: str, inside: _Container) -> _Container:
        is_list = token[_OPEN] == "["
        label = self._own_label(token, key, inside)
        may_describe = not is_list and not names.is_strong(inside.label)
        if label and may_describe and self._is_schema(token.start(_OPEN)):
            label = None
        if inside.label and inside.is_list:
            self._scanner.tangled = True
        label = names.stronger(label, names.inherited(inside.label, key))
        opened = _Container(is_list, key, inside.is_list, label)
        if is_list and key in tables.COLUMN_KEYS and self._follows_values:
            headings = self._short_value(token.start(_OPEN))
            inside.columns = inside.columns or tables.secret_columns(headings, self._label)
        elif is_list and (key in tables.ROW_KEYS or (inside.is_list and not inside.in_list)):
            opened.columns = inside.columns
        return opened

    def _is_schema(self, at: int) -> bool:
        value = self._short_value(at)
        return isinstance(value, dict) and names.is_schema(value)

    def _short_value(self, at: int) -> object:
        try:
            return json.JSONDecoder().raw_decode(self._text[at : at + _LONGEST_SCHEMA])[0]
        except ours(ValueError, RecursionError):
            return None

    def _scalar(self, token: re.Match[str], kind: int, key: str, inside: _Container) -> None:
        literal = token[kind]
        if not literal:
            return
        own = self._own_label(token, key, inside)
        above = names.inherited(inside.label, key)
        value = unescaped(literal)
        if kind != _STRING and self._scanner.spares_number(above, key, value):
            above = None
        if label := self._scanner.verdict(names.stronger(own, above), value):
            name = self._scanner.field(value, label, doubtful=bool(own) == inside.is_list)
            if name != literal:
                self.edits.append(Edit(*token.span(kind), name if kind == _STRING else f'"{name}"'))
        elif kind == _STRING:
            self.edits += shifted(in_literal(literal, self._scanner.scan(value)), token.start(kind))
            if key in names.NAME_KEYS:
                inside.named = inside.named or self._label(value)
            elif self._follows_values and (pair := names.pair_named_by(key)):
                inside.pair = (pair, label) if (label := self._label(value)) else inside.pair
            elif inside.is_list and not inside.items and (label := self._label(value)):
                last = _LAST_OF_TWO.re.match(self._text, token.end())
                if last and (inside.in_list or not names.is_name_list(inside.key, last[1])):
                    inside.named = label
