"""Exceptions, with their attributes and their chain. No constructor runs."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import MemberDescriptorType
from typing import TYPE_CHECKING, Any

from otel_replay._core.errors import ours
from otel_replay._core.values.classes import (
    get_state,
    library_name,
    loaded_module,
    native_base,
    set_state,
)
from otel_replay._core.values.form import Kind, Node, expect, tag_of
from otel_replay._core.values.opaque import ErrorStandIn, StandIn, stand_in

if TYPE_CHECKING:
    from otel_replay._core.values.decoder import Decoder
    from otel_replay._core.values.encoder import Encoder

_ARGS: Any = vars(BaseException)["args"]
_LINKS = ("__cause__", "__context__", "__suppress_context__")


@functools.lru_cache(maxsize=1024)
def _native_members(cls: type) -> dict[str, Any]:
    """Attributes kept in C, such as `errno`."""
    members = {
        name: member
        for base in reversed(cls.__mro__)
        if "__slots__" not in vars(base) and base not in (BaseException, BaseExceptionGroup)
        for name, member in vars(base).items()
        if type(member) is MemberDescriptorType and name[0] != "_"
    }
    if issubclass(cls, AttributeError):
        del members["obj"]  # The whole object that lacked the attribute, kept only for hints.
    if "pgcode" in members:
        del members["cursor"]  # psycopg2's
    if issubclass(cls, OSError):
        members["characters_written"] = vars(OSError)["characters_written"]
    return members


def _is_a(error: BaseException, name: str) -> bool:
    return name in map(library_name, type(error).__mro__)


def _text(show: Callable[[Any], str], value: Any) -> str:
    try:
        return show(value).encode(errors="backslashreplace").decode()
    except ours(Exception):
        return f"<unprintable {type(value).__name__}>"


def _store_common(encoder: Encoder, error: BaseException, state: dict[str, Any]) -> Node:
    state |= get_state(error)
    if _is_a(error, "psycopg:Error") and (result := error.pgresult):  # type: ignore[attr-defined]
        fields = loaded_module("psycopg.pq", "DiagnosticField").DiagnosticField
        found = {int(each): result.error_field(each) for each in fields}
        state["_info"] = {key: text for key, text in found.items() if text}  # `diag` reads either.
    cause, context = error.__cause__, error.__context__
    if cause is not None:
        state["__cause__"] = cause
    if context is not None:
        state["__context__"] = "__cause__" if context is cause else context
    if error.__suppress_context__:
        state["__suppress_context__"] = True
    with encoder.mode(lenient=True):
        fields = encoder.attributes(state)
    return {"text": _text(str, error), "fields": fields}


def _store_exception(encoder: Encoder, error: Any) -> Node:
    cls: type = type(error)
    args = _ARGS.__get__(error)
    if native_base(cls).__module__ != "builtins":
        native_base(cls).__new__(cls)  # An extension's class may have state that we cannot see.
    state = {}
    for name, member in _native_members(cls).items():
        try:
            if (value := member.__get__(error)) is not None:
                state[name] = value
        except ours(AttributeError):
            continue
    if issubclass(cls, BaseExceptionGroup):
        # Which handler runs depends on the members' classes, so these get no stand-ins.
        items = encoder.items([error.message, list(error.exceptions)])
        if args != (error.message, list(error.exceptions)):
            state["args"] = args
    else:
        with encoder.mode(lenient=True):
            items = encoder.items(args)
        show = str if len(args) == 1 and not issubclass(cls, KeyError) else repr
        for item, arg in zip(items, args, strict=True):
            if tag_of(item) == "opaque":
                item["text"] = _text(show, arg)
    return {"type": encoder.name(cls), "items": items, **_store_common(encoder, error, state)}


def _as_exception(value: Any) -> BaseException | None:
    if isinstance(value, StandIn) and not isinstance(value, BaseException):
        return stand_in(ErrorStandIn, value._node, value._fields)  # type: ignore[no-any-return]
    return value if isinstance(value, BaseException) else None


def _fill(decoder: Decoder, node: Node, error: BaseException) -> BaseException:
    with decoder.mode(lenient=True):
        state = decoder.fields(node["fields"])
    cause, context, suppress = (state.pop(name, None) for name in _LINKS)
    if type(context) is str and context == "__cause__":
        context = cause
    links = (_as_exception(cause), _as_exception(context), suppress is True)
    for name, link in zip(_LINKS, links, strict=True):
        vars(BaseException)[name].__set__(error, link)
    if isinstance(error, BaseExceptionGroup) and "args" in state:
        _ARGS.__set__(error, expect(tuple, state.pop("args")))
    if isinstance(error, UnicodeDecodeError | UnicodeEncodeError | UnicodeTranslateError):
        _check_unicode_error(error, state)
    if _is_a(error, "psycopg2:Error"):  # Its members are read-only.
        given = {name: state.pop(name, None) for name in ("pgerror", "pgcode")}
        error.__setstate__(given)
    for name, member in _native_members(type(error)).items():  # type: ignore[arg-type]
        if name in state:
            member.__set__(error, state.pop(name))
    set_state(error, state)
    return error


def _check_unicode_error(error: UnicodeError, state: dict[str, Any]) -> None:
    """Printing one of these reads memory at `start` with no check of its own."""
    if "object" in state:
        expect(bytes if isinstance(error, UnicodeDecodeError) else str, state["object"])
    if state.get("start", 0) < 0:
        raise ValueError("the position is negative")


def _exception(decoder: Decoder, node: Node) -> BaseException:
    cls = decoder.find(node)
    if issubclass(cls, BaseExceptionGroup):
        message, members = decoder.items(node["items"])
        members = [_as_exception(member) for member in expect(list, members)]
        error: BaseException = decoder.keep(node, BaseExceptionGroup.__new__(cls, message, members))
        _ARGS.__set__(error, (message, members))
    else:
        error = decoder.keep(node, native_base(cls).__new__(cls))
        with decoder.mode(lenient=True):
            _ARGS.__set__(error, tuple(decoder.items(node["items"])))
    return _fill(decoder, node, error)


def _store_validation_error(encoder: Encoder, error: Any) -> Node:
    shows_input = "input_value=" in str(error)
    lines = []
    for line in error.errors():
        # Under the field's name, where the redactor can tell a password.
        name = next((part for part in reversed(line["loc"]) if type(part) is str), "input")
        line["input"] = {name: line["input"] if shows_input else None}
        line["url"] = "url" in line
        lines.append(line)
    with encoder.mode(sharing=False, lenient=True):
        items = encoder.items(lines)
    return {
        "type": encoder.name(type(error)),
        "value": {"title": error.title, "hide_input": not shows_input},
        "items": items,
        **_store_common(encoder, error, {}),
    }


def _validation_error(decoder: Decoder, node: Node) -> BaseException:
    core = loaded_module("pydantic_core", "ValidationError")
    with decoder.mode(sharing=False, lenient=True):
        stored = decoder.items(node["items"])
    lines = []
    for line in stored:
        [value] = line["input"].values()
        kind = line["type"]
        if not line["url"]:
            kind = core.PydanticCustomError(kind, line["msg"], line.get("ctx"))
        context = {"ctx": line["ctx"]} if "ctx" in line else {}
        lines.append({"type": kind, "loc": expect(tuple, line["loc"]), "input": value, **context})
    # pydantic accepts any title here, and panics on printing one that is not UTF-8 text.
    title = expect(str, node["value"]["title"]).encode().decode()
    for input_type in ("python", "json"):  # Some messages depend on it, and it cannot be read.
        error = core.ValidationError.from_exception_data(
            title, lines, input_type, node["value"]["hide_input"]
        )
        if [line["msg"] for line in error.errors()] == [line["msg"] for line in stored]:
            break
    return _fill(decoder, node, error)


BY_CLASS = {
    "pydantic_core:ValidationError": Kind(
        "validation_error", _store_validation_error, _validation_error, shared=True
    )
}
FAMILIES = [
    (
        lambda cls: issubclass(cls, BaseException) and not issubclass(cls, StandIn),
        Kind("exception", _store_exception, _exception, shared=True, cyclic=True),
    )
]
