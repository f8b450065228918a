"""Protocol buffers as plain data, so that they are redacted, shown and compared by field."""

import sys
from collections.abc import Callable
from typing import Any

from otel_replay._core.errors import ignoring


def _buffer(value: Any) -> Any:
    """Google's clients wrap each message in a class of proto-plus."""
    base = getattr(sys.modules.get("google.protobuf.message"), "Message", ())
    wrapper = getattr(sys.modules.get("proto"), "Message", ())
    value = type(value).pb(value) if isinstance(value, wrapper) else value
    return value if isinstance(value, base) else None


def as_data(value: Any) -> Any:
    if (message := _buffer(value)) is None:
        return value
    return {
        field.full_name if field.is_extension else field.name: _field_as_data(field, content)
        for field, content in message.ListFields()
    }


def _field_as_data(field: Any, content: Any) -> Any:
    if _is_map(field):
        return {key: as_data(content[key]) for key in sorted(content)}
    if field.enum_type and type(content) is int:
        return getattr(field.enum_type.values_by_number.get(content), "name", content)
    is_single = isinstance(content, str | bytes | int | float) or _buffer(content) is not None
    return as_data(content) if is_single else list(map(as_data, content))


def _is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def from_data(data: Any, parse: Callable[[bytes], Any] | None) -> Any:
    """`parse` is the stub's own, which tells the class. A tape names none."""
    blank = None
    if parse is not None and type(data) is dict:
        with ignoring(Exception):  # It reads some other format.
            blank = parse(b"")
    if (message := _buffer(blank)) is None:
        return data
    _fill(message, data)
    return blank


def _fill(message: Any, data: dict[str, Any]) -> None:
    message.SetInParent()
    described = message.DESCRIPTOR
    for name, content in data.items():
        if "." in name:
            field = described.file.pool.FindExtensionByName(name)
        elif (field := described.fields_by_name.get(name)) is None:
            continue  # As the parser does with a field that it does not know.
        # A number that was redacted has become text.
        with ignoring(TypeError):
            _set(message, field, content)


def _set(message: Any, field: Any, content: Any) -> None:
    held = message.Extensions[field] if field.is_extension else getattr(message, field.name)
    if _is_map(field):
        has_messages = field.message_type.fields_by_name["value"].message_type
        for key, value in content.items():
            _fill(held[key], value) if has_messages else held.update({key: value})
    elif type(content) is list:
        for value in content:
            _fill(held.add(), value) if field.message_type else held.append(value)
    elif field.message_type:
        _fill(held, content)
    else:
        if field.enum_type and type(content) is str:
            content = getattr(field.enum_type.values_by_name.get(content), "number", content)
        if field.is_extension:
            message.Extensions[field] = content
        else:
            setattr(message, field.name, content)
