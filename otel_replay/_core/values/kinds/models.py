"""pydantic's models, URLs and secrets. No validator runs, in either direction."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from otel_replay._core.values.classes import (
    UnknownType,
    dict_state,
    get_state,
    library_name,
    loaded_module,
    set_state,
)
from otel_replay._core.values.form import REDACTED, Kind, Node, parse_text

if TYPE_CHECKING:
    from otel_replay._core.values.decoder import Decoder
    from otel_replay._core.values.encoder import Encoder

_PARAMETRISING_COST = 2**21


def _inherits(*names: str) -> Callable[[type], bool]:
    return lambda cls: any(library_name(base) in names for base in cls.__mro__)


def _is_v1(cls: type) -> bool:
    return hasattr(cls, "__fields_set__") and not hasattr(cls, "__pydantic_fields_set__")


def model_state(model: Any) -> tuple[dict[str, Any], dict[str, Any] | None, dict[str, Any] | None]:
    """A model's fields, its private attributes and its extra fields."""
    fields = dict_state(model)
    if _is_v1(type(model)):
        state = get_state(model).items()
        return fields, {k: v for k, v in state if k in model.__private_attributes__}, None
    return fields, model.__pydantic_private__, model.__pydantic_extra__


def _store_model(encoder: Encoder, model: Any) -> Node:
    cls = type(model)
    fields, private, extra = model_state(model)
    declared = cls.__fields__ if _is_v1(cls) else cls.model_fields
    was_set = model.__fields_set__ if _is_v1(cls) else model.__pydantic_fields_set__
    names = fields.keys() | (extra or {}).keys()
    notes: dict[str, Any] = {}
    if toggled := names ^ was_set:
        notes["unset"] = sorted(toggled)
    if private is not None:
        notes["private"] = sorted(private)
    if not _is_v1(cls) and (
        hidden := [name for name in fields if name not in declared or not declared[name].repr]
    ):
        notes["hidden"] = sorted(hidden)
    node: Node = {
        "type": encoder.name(cls),
        "fields": encoder.attributes(fields | dict(sorted((private or {}).items()))),
        "value": notes,
    }
    if extra is not None:
        node["pairs"] = encoder.pairs(extra.items())
    if origin := generic_origin(cls):
        # The module of `Page[Item]` is whichever one spelled it first, so name it after `Page`.
        node["type"] = encoder.name(origin) + cls.__name__.removeprefix(origin.__name__)
        parameters = _generic(cls)["args"]
        if all(isinstance(parameter, type) for parameter in parameters):
            node["parameters"] = [encoder.name(parameter) for parameter in parameters]
    return node


def _generic(cls: type) -> dict[str, Any]:
    return vars(cls).get("__pydantic_generic_metadata__", {})  # type: ignore[no-any-return]


def generic_origin(cls: type) -> Any:
    return _generic(cls).get("origin")


def _model_class(decoder: Decoder, node: Node) -> Any:
    name, bracket, rest = node["type"].partition("[")
    origin = decoder.find(node | {"type": name})
    if not bracket:
        return origin
    try:
        parameters = tuple(map(decoder.classes.find, node.get("parameters", ())))
    except UnknownType:
        return origin
    for cls in origin.__subclasses__():
        if parameters and _generic(cls).get("args") == parameters:
            return cls
        if not parameters and cls.__name__ == origin.__name__ + bracket + rest:
            return cls
    if not parameters or not all(map(decoder.is_storable, parameters)):
        return origin
    # `Page[Item]` exists only once something has spelled it, and that was the skipped tool.
    decoder.spend(_PARAMETRISING_COST)
    return origin[parameters]


def _model(decoder: Decoder, node: Node) -> Any:
    cls = _model_class(decoder, node)
    model = decoder.keep(node, object.__new__(cls))
    fields = decoder.fields(node["fields"])
    extra = dict(decoder.pairs(node["pairs"])) if "pairs" in node else None
    fill_model(model, fields, extra, node["value"])
    if not _is_v1(cls):
        for name, field in cls.model_fields.items():  # A field added since the recording.
            if name not in fields and not field.is_required() and field.default_factory is None:
                model.__dict__[name] = copy.deepcopy(field.default)
    return model


def fill_model(
    model: Any, state: dict[str, Any], extra: dict[str, Any] | None, notes: dict[str, Any]
) -> None:
    fields = dict(state)
    private = {name: fields.pop(name) for name in notes.get("private", ())}
    was_set = (fields.keys() | (extra or {}).keys()) ^ set(notes.get("unset", ()))
    object.__setattr__(model, "__dict__", fields)
    if _is_v1(type(model)):
        set_state(model, private | {"__fields_set__": was_set})
    else:
        set_state(model, {"__pydantic_fields_set__": was_set})
        if not getattr(type(model), "__pydantic_root_model__", False) or "private" in notes:
            private_state = private if "private" in notes else None
            set_state(model, {"__pydantic_extra__": extra, "__pydantic_private__": private_state})


def _secret(decoder: Decoder, node: Node) -> Any:
    cls = decoder.find(node)
    secret = object.__new__(cls)
    placeholder = REDACTED.encode() if _inherits("pydantic:SecretBytes")(cls) else REDACTED
    set_state(secret, {"_secret_value": placeholder})
    return secret


def _url(decoder: Decoder, node: Node) -> Any:
    cls = decoder.find(node)
    core = loaded_module("pydantic_core", "Url")
    many = _inherits("pydantic:_BaseMultiHostUrl", "pydantic_core:MultiHostUrl")(cls)
    core_class = core.MultiHostUrl if many else core.Url

    def parse(text: str) -> Any:
        url = core_class(text)
        if f"{text}/" == str(url):
            url = core_class(text, preserve_empty_path=True)
        if cls is core_class:
            return url
        wrapper = object.__new__(cls)
        set_state(wrapper, {"_url": url})
        return wrapper

    return parse_text(node, parse)


_URL = Kind("url", lambda e, v: {"type": e.name(type(v)), "text": str(v)}, _url)

BY_CLASS = {"pydantic_core:Url": _URL, "pydantic_core:MultiHostUrl": _URL}
FAMILIES: list[tuple[Callable[[Any], bool], Kind]] = [
    (
        _inherits("pydantic:BaseModel"),
        Kind("model", _store_model, _model, shared=True, cyclic=True),
    ),
    (
        _inherits("pydantic:_SecretBase", "pydantic:SecretStr", "pydantic:SecretBytes"),
        Kind("secret", lambda e, v: {"type": e.name(type(v)), "text": REDACTED}, _secret),
    ),
    (_inherits("pydantic:_BaseUrl", "pydantic:_BaseMultiHostUrl"), _URL),
]
