"""Values that cannot be rebuilt, but have a natural form by which to compare them."""

import functools
import hashlib
import re
from collections.abc import Callable
from math import inf
from typing import Any

from otel_replay._core.http import grouped
from otel_replay._core.values.classes import instance_dict, library_name

Form = Callable[[Any, int | None], tuple[Any, bool]]
"""Takes a value, and the items that there is room for if it is part of a bounded description.

Gives plain data, and whether that covers the whole value.
"""

_MOST_LISTED = 10_000
_MOST_DIGESTED = 2_000_000
_NUMERIC = re.compile(r"(u?int|float|double|bool)", re.IGNORECASE)
_MOST_COLUMNS = 1000


def _table(columns: Callable[[Any], dict[str, Any]]) -> Form:
    """A small one is listed. In a large one, numbers stand as a digest, and the rest by its start.

    Text gets no digest, since a replay may have placeholders in it.
    """

    def form(value: Any, room: int | None) -> tuple[Any, bool]:
        shape: Any = getattr(value, "shape", None) or (len(value),)
        rows, width = shape[0], shape[1] if len(shape) > 1 else 1
        if width > min(_MOST_COLUMNS, _MOST_COLUMNS if room is None else room):
            return {"shape": list(shape)}, False
        listed = min(_MOST_LISTED, _MOST_LISTED if room is None else room // 4) // max(width, 1)
        digests = room is None and rows * width <= _MOST_DIGESTED
        data: dict[str, Any] = {}
        whole = True
        for name, column in columns(value).items():
            if rows > listed and digests and (digest := _digest(column)):
                data[name] = f"<{rows} numbers, sha256 {digest}>"
            else:
                data[name], whole = _listed(column, listed), whole and rows <= listed
        data["(columns)"] = list(data)  # Their order counts.
        return data if whole else data | {"(rows)": rows}, whole

    return form


def _listed(column: Any, most: int) -> list[Any]:
    start = getattr(column, "iloc", column)[:most]
    return list(start.to_pylist() if hasattr(start, "to_pylist") else start.to_list())


def _digest(column: Any) -> str:
    kind = column.type if hasattr(column, "to_pylist") else column.dtype
    if not _NUMERIC.match(str(kind)):
        return ""
    numbers = column.__array__()
    return "" if numbers.dtype.hasobject else hashlib.sha256(numbers.tobytes()).hexdigest()


def _with_index(value: Any, columns: dict[str, Any]) -> dict[str, Any]:
    index = value.index
    counts_from_zero = type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1)
    return columns if counts_from_zero else {"(index)": index} | columns


def _named(names: Any, columns: Any) -> dict[str, Any]:
    """Each under its own name, by which it is redacted. One that repeats a name gets a space."""
    named: dict[str, Any] = {}
    for name, column in zip(map(str, names), columns, strict=True):
        while name in named:
            name += " "
        named[name] = column
    return named


def _series(series: Any, room: int | None) -> tuple[Any, bool]:
    """A row of a frame has names as its index, so its values stand under those."""
    labels = series.index.to_list() if len(series) <= min(_MOST_COLUMNS, room or inf) else [None]
    if not all(type(label) is str for label in labels):
        return _LONG_SERIES(series, room)
    values = _named(labels, series.to_list())
    return {str(series.name): values, "(index)": list(values)}, True


def _whole(form: Callable[[Any], Any]) -> Form:
    return lambda value, room: (form(value), True)


def _image(image: Any, room: int | None) -> tuple[Any, bool]:
    data = {"mode": image.mode, "size": image.size}
    state = instance_dict(image) or {}
    # Asking for the pixels of one that is not loaded would read its file, and close it.
    if room is not None or state.get("_im", state.get("im")) is None:
        return data, False
    return data | {"sha256": hashlib.sha256(image.tobytes()).hexdigest()}, True


def _element(element: Any) -> Any:
    content = {str(element.tag): element.text, "(attributes)": dict(element.attrib)}
    return content | {"(children)": list(element), "(tail)": element.tail}


def _mail(message: Any) -> Any:
    """Its id and its boundary name the machine, or are drawn when it is first written out."""
    left_out = ("message-id", "content-type")
    headers = [(name, str(text)) for name, text in message.items() if name.lower() not in left_out]
    return {
        "headers": grouped(headers),
        "type": message.get_content_type(),
        "body": message.get_payload(),
    }


def _web_response(response: Any, room: int | None) -> tuple[Any, bool]:
    """To read a streamed body would use it up."""
    left_out = ("content-length", "set-cookie")
    headers = grouped(pair for pair in response.headers if pair[0].lower() not in left_out)
    data = {"status": response.status_code, "headers": headers}
    if not response.is_sequence:
        return data, False
    body = b"".join(response.iter_encoded()).decode(errors="backslashreplace")
    return data | {"body": body}, True


_COLUMN = _table(lambda column: {"values": column})
_LONG_SERIES = _table(lambda series: _with_index(series, _named([series.name], [series])))
_ARROW = _table(lambda table: _named(table.schema.names, table.columns))

_FORMS: dict[str, Form] = {
    "pandas:DataFrame": _table(
        lambda frame: _with_index(frame, _named(frame.columns, (c for _, c in frame.items())))
    ),
    "pandas:Series": _series,
    "pandas:Index": _COLUMN,
    **dict.fromkeys(
        (f"pandas:{name}" for name in ("Interval", "NAType", "NaTType", "Period")), _whole(str)
    ),
    "polars:DataFrame": _table(lambda frame: _named(frame.columns, frame.get_columns())),
    "polars:Series": _table(lambda series: _named([series.name], [series])),
    **dict.fromkeys(("pyarrow:Table", "pyarrow:RecordBatch"), _ARROW),
    **dict.fromkeys(("pyarrow:Array", "pyarrow:ChunkedArray"), _COLUMN),
    "pyarrow:Scalar": _whole(lambda scalar: scalar.as_py()),
    "PIL:Image": _image,
    "numpy:MaskedArray": _whole(lambda array: [array.data, array.mask]),
    "numpy:ndarray": _whole(lambda array: array.__array__()),
    # Their subclasses, such as those of pandas and pendulum.
    **dict.fromkeys(("datetime:date", "datetime:time"), _whole(lambda time: time.isoformat())),
    "datetime:timedelta": _whole(lambda span: span.total_seconds()),
    **dict.fromkeys(("decimal:Decimal", "pathlib:PurePath", "uuid:UUID"), _whole(str)),
    "email:Message": _whole(_mail),
    "functools:partial": _whole(lambda call: [call.func, call.args, call.keywords]),
    "re:Match": _whole(lambda found: [found.re, found.span(), found[0], found.groups()]),
    "string:Template": _whole(lambda template: template.template),
    "werkzeug:Response": _web_response,
    "xml:Element": _whole(_element),
}


@functools.lru_cache(maxsize=1024)
def natural_form(cls: type) -> tuple[str, Form] | None:
    """With the name of the class that has it, which holds across a library's versions."""
    names = map(library_name, cls.__mro__)
    return next(((name, _FORMS[name]) for name in names if name in _FORMS), None)
