"""A call that is not HTTP, in titled parts: a statement and its rows, a command and its output."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from otel_replay._core.tape import Event, parse_input, stored_output
from otel_replay._core.values import as_written

# For each kind of event, the fields of its input and of its result that are text to be read as it
# stands, with their titles.
_TEXTS: dict[str, tuple[dict[str, str], dict[str, str]]] = {
    "db": ({"statement": "Statement"}, {}),
    "file": ({"path": "Path", "content": "Content"}, {"content": "Content"}),
    "process": (
        {"command": "Command", "input": "Input"},
        {"stdout": "Output", "stderr": "Error output"},
    ),
}


class Panel(NamedTuple):
    title: str
    value: Any
    form: Literal["tree", "text", "table"] = "tree"
    """A table's value has `columns` and `rows`."""


def panels_of(event: Event) -> Iterator[Panel]:
    given = event.input if event.body.digest else as_written(parse_input(event.body.read()))
    result = as_written(stored_output(event))
    if texts := _TEXTS.get(event.kind):
        is_content = event.kind == "file" and event.name.endswith("read") and result is not None
        yield from _split("Arguments", given, texts[0])
        yield from _split("Result", {"content": result} if is_content else result, texts[1])
    else:
        yield Panel("Arguments", given)
        if event.steps and not (event.error and result is None):
            yield Panel("Result", result)
    for name, data in changed_arguments(event).items():
        yield Panel(f"It changed its argument {name} to", as_written(data))
    if event.touched:
        yield Panel("It also changed", list(event.touched))


def changed_arguments(event: Event) -> dict[str, Any]:
    """Each one's last value, as tagged data."""
    return {k: v for step in event.steps for k, v in step.extra.get("after", {}).items()}


def _split(title: str, value: Any, texts: dict[str, str]) -> Iterator[Panel]:
    if not isinstance(value, dict):
        if value is not None:
            yield Panel(title, value, "text" if type(value) is str else "tree")
        return
    rest = dict(value)
    for name in texts:
        if type(rest.get(name)) is str and (text := rest.pop(name)):
            yield Panel(texts[name], text, "text")
    if is_table(rest):
        yield Panel("Rows", {name: rest.pop(name) for name in ("columns", "rows")}, "table")
    if rest:
        yield Panel(title, rest)


def is_table(result: Any) -> bool:
    match result:
        case {"columns": list(columns), "rows": list(rows)}:
            return all(isinstance(row, list) and len(row) == len(columns) for row in rows)
    return False
