"""Another result for a call that is not HTTP, with the types of the recorded one."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from enum import Enum
from typing import Any

from otel_replay._core.diff import brief
from otel_replay._core.errors import TapeError
from otel_replay._core.tape import NOTHING, Event, Step
from otel_replay._core.values import Codec, plain
from otel_replay._core.values.form import tag_of
from otel_replay._core.values.sharing import unshare
from otel_replay._replay.options import BadOption
from otel_replay._replay.what_if.written import Response, Written, encoded

_MAIN_PART = {"db": "rows", "file": "content", "process": "stdout", "grpc": "response"}
"""A result of these kinds may be a dict of parts. An answer that names none replaces this one."""
_RECORDS = ("object", "model", "namedtuple")
_SEQUENCES = ("tuple", "set", "frozenset", "deque")
_MAPPINGS = ("ordereddict", "defaultdict", "counter")
_SCALARS = (
    *("bytes", "date", "datetime", "decimal", "enum", "flag", "fraction"),
    *("ip", "path", "time", "timedelta", "url", "uuid"),
)


def give(calls: Sequence[Event], answer: Any) -> tuple[list[Step], str]:
    """The steps that hand over this answer, and that in words.

    `calls` are the tool's recorded calls, which show its types. The one to answer comes first.
    """
    recorded = calls[0].steps if calls else ()
    later = [step for step in recorded if step.type == "later"]
    if isinstance(answer, BaseException):
        return [*later, Step("error", _stored(answer))], f"raises {answer!r}"
    if isinstance(answer, Response):
        raise BadOption("a status is for HTTP. To make a tool fail: 'raise TimeoutError: why'.")
    values = [step.data for call in calls for step in call.steps if step.type == "value"]
    example = unshare(next((each for each in values if each not in (None, [], {})), None))
    yields = any(step.data != "coroutine" for step in later)
    # What the tool did to its arguments stays as recorded.
    extra = recorded[-1].extra if recorded else NOTHING
    if not yields:
        main = _MAIN_PART.get(calls[0].kind, "") if calls else ""
        if type(example) is dict and main in example and "$" not in example:
            data = _with_parts(example, main, answer)
        else:
            data = _like(example, _read(example, answer))
        return [*later, Step("value", data, extra)], f"returns {brief(plain(data))}"
    answer = answer.data() if isinstance(answer, Written) else answer
    if not isinstance(answer, list):
        raise BadOption("it is a generator. Give a list of the items that it yields.")
    items = [_like(example, item) for item in answer]
    steps = [*later, *(Step("value", item) for item in items), Step("end", None, extra)]
    return steps, f"yields {brief(plain(items))}"


def _read(example: Any, answer: Any) -> Any:
    """What was written on a command line is text where the recorded result is, and else JSON."""
    if not isinstance(answer, Written):
        return answer
    text = Codec().decode(example).decode("latin-1") if tag_of(example) == "bytes" else example
    if type(text) is not str:
        return answer.data()
    return (answer.unfenced() if text.startswith(("{", "[")) else answer).as_text()


def _with_parts(example: dict[str, Any], main: str, answer: Any) -> dict[str, Any]:
    """Parts that are not given keep their recorded values."""
    given = answer
    if isinstance(answer, Written):
        with suppress(BadOption):  # Text for the main part may look like broken JSON.
            given = answer.data()
    if not (type(given) is dict and given and given.keys() <= example.keys()):
        given = {main: _read(example[main], answer)}
    return example | {name: _like(example[name], value) for name, value in given.items()}


def _like(example: Any, given: Any) -> Any:
    """`given` as tagged data. Where it is plain JSON, it takes the types that `example` has."""
    tag = tag_of(example)
    if type(given) is dict and "$" not in given and all(type(key) is str for key in given):
        if tag in _RECORDS:
            return _record(example, given)
        return _mapping(example, given)
    if type(given) is list:
        if tag == "namedtuple" and len(given) == len(example["fields"]):
            return _record(example, dict(zip(example["fields"], given, strict=True)))
        olds = example["items"] if tag in _SEQUENCES else example
        olds = olds if type(olds) is list and olds else [None]
        items = [_like(olds[min(at, len(olds) - 1)], item) for at, item in enumerate(given)]
        return {**example, "items": items} if tag in _SEQUENCES else items
    if type(given) in (str, int, float) and tag in _SCALARS:
        return _stored(_converted(example, given))
    return _stored(float(given) if (type(example), type(given)) == (float, int) else given)


def _mapping(example: Any, given: dict[str, Any]) -> dict[str, Any]:
    tagged = tag_of(example) in _MAPPINGS and "fields" in example
    known = example["fields"] if tagged else example
    known = known if type(known) is dict and "$" not in known else {}
    # In a dict of records by their ids, a new id holds another such record.
    records = [each for each in known.values() if tag_of(each) in _RECORDS]
    other = records[0] if records and len(records) == len(known) else None
    fields = {key: _like(known.get(key, other), value) for key, value in given.items()}
    return {**example, "fields": fields} if tagged else fields


def _record(example: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Fields that are not given keep their recorded values."""
    fields = example["fields"]
    if unknown := given.keys() - fields.keys():
        name = example["type"].partition(":")[2]
        raise BadOption(f"{name} has no field {min(unknown)}. It has: {', '.join(fields)}.")
    changed = {name: _like(fields[name], value) for name, value in given.items()}
    node = {**example, "fields": fields | changed}
    if unset := example.get("value", {}).get("unset"):
        node["value"] = {**example["value"], "unset": [n for n in unset if n not in given]}
    return node


def _converted(example: Any, given: Any) -> Any:
    try:
        old = Codec().decode(example)
    except TapeError as error:
        raise BadOption(str(error)) from None
    cls = type(old)
    if isinstance(old, Enum) and given in cls.__members__:
        return cls[given]
    convert: Callable[[Any], Any] = cls if isinstance(old, Enum) else lambda text: cls(str(text))
    if isinstance(old, date | time):
        convert = cls.fromisoformat
    elif isinstance(old, timedelta):
        convert = lambda seconds: timedelta(seconds=seconds)  # noqa: E731
    elif isinstance(old, bytes):
        convert = lambda text: encoded(str(text))  # noqa: E731
    try:
        return convert(given)
    except (ValueError, TypeError, ArithmeticError):
        raise BadOption(f"{brief(given)} is not a {cls.__name__}, as {old!s:.80} is.") from None


def _stored(value: Any) -> Any:
    data, unstorable = Codec().encode(value)
    if unstorable:
        raise BadOption(f"a {unstorable[0]} cannot go on a tape. See register_type().")
    return unshare(data)
