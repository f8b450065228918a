"""Libraries whose C code opens a file by its name. On replay it gets the scratch copy's name."""

import os
import re
import sys
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit

from otel_replay._boundaries.outside import reach
from otel_replay._integrations.process.scratch import Scratch, outlived_a_replay
from otel_replay._patch.c_types import in_c_type
from otel_replay._patch.declaration import Change, Integration, Replacement, Target
from otel_replay._run import Unwind, passes_errors

_REMOTE = re.compile(r"\w[\w+.-]+(?=://)")

Place = Callable[[Scratch, str], str]


def _to_read(scratch: Scratch, path: str) -> str:
    return scratch.locate(path)


def _to_write(scratch: Scratch, path: str) -> str:
    # Some writers make the missing folders, and the others say so in their own words.
    top = path
    while not scratch.is_folder(os.path.dirname(top)) and top != os.path.dirname(top):
        top = os.path.dirname(top)
    scratch.take(top)
    return scratch.take(path)


@passes_errors
def _diverted(place: Place, given: Any) -> Any:
    if place is _to_write and outlived_a_replay():
        raise Unwind
    if (scratch := Scratch.current) is None or (place is _to_write and scratch.is_exempt()):
        return given
    if type(given) is list:
        return [_diverted(place, each) for each in given]
    # To a reader, bytes are the content. An open file may have a path too.
    is_name = isinstance(given, str | os.PathLike) or (place is _to_write and type(given) is bytes)
    if not is_name or hasattr(given, "write") or not (name := os.fsdecode(given)):
        return given
    if name.startswith("file://"):
        name = unquote(urlsplit(name).path)
    elif remote := _REMOTE.match(name):
        reach(lambda: f"a call to a file store over {remote[0]}", sys._getframe(1))
        return given
    found = place(scratch, path := scratch.resolve(os.path.expanduser(name)))
    return given if found == path else found


def _is_local(options: dict[str, Any]) -> bool:
    """With another of pyarrow's file systems, the name is none on this disk."""
    system = options.get("filesystem")
    return system is None or type(system).__name__ == "LocalFileSystem"


def _target(path: str, place: Place, parameter: str, default: str | None = None) -> Change:
    """`parameter` is its position, counting `self`, and its keyword."""
    position, keyword = int(parameter[0]), parameter[2:]

    @passes_errors
    def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        given = list(args)
        if default and given[position:] in ([], [None]):
            given[position:] = [os.path.expanduser(default)]
        if _is_local(kwargs):
            if position < len(given):
                given[position] = _diverted(place, given[position])
            elif keyword in kwargs:
                kwargs[keyword] = _diverted(place, kwargs[keyword])
        return real(*given, **kwargs)

    target = Target(path, hook, "copied on replay", optional=True, always=True)
    return in_c_type(target) if "." in path.partition(":")[2] else target


def _os_file(real: Any) -> Any:
    """It opens the file as it is allocated, which only a subclass can come before."""

    def __new__(cls: Any, path: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        place = _to_read if mode in ("r", "rb") else _to_write
        return real.__new__(cls, _diverted(place, path), mode, *args, **kwargs)

    return type(real.__name__, (real,), {"__new__": __new__, "__module__": real.__module__})


def _in(cls: str, names: str) -> str:
    return " ".join(f"{cls}.{name}" for name in names.split())


_ARROW = "pyarrow>=14,<28"
_local, _frame = partial(_in, "LocalFileSystem"), partial(_in, "DataFrame")

# For each module: its distribution, what writes and what reads, by the parameter that is the path.
_LIBRARIES: dict[str, tuple[str, dict[str, str], dict[str, str]]] = {
    "pyarrow": (
        _ARROW,
        {
            "0 source": "output_stream",
            "0 path": "create_memory_map",
            "1 sink": "RecordBatchFileWriter.__init__ RecordBatchStreamWriter.__init__",
        },
        {
            "0 source": "input_stream",
            "1 source": "RecordBatchFileReader.__init__ RecordBatchStreamReader.__init__",
        },
    ),
    "pyarrow.fs": (
        _ARROW,
        {
            "1 path": _local(
                "open_output_stream open_append_stream create_dir delete_dir delete_dir_contents "
                "delete_file"
            )
        },
        {"1 path": _local("open_input_file open_input_stream")},
    ),
    # Its writer opens the file through `pyarrow.fs`.
    "pyarrow.parquet": (
        _ARROW,
        {},
        {
            "0 source": "read_table",
            "1 source": "ParquetFile.__init__",
            "1 path_or_paths": "ParquetDataset.__init__",
        },
    ),
    "pyarrow.feather": (_ARROW, {"1 dest": "write_feather"}, {"0 source": "read_table"}),
    "pyarrow.csv": (
        _ARROW,
        {"1 output_file": "write_csv", "1 sink": "CSVWriter.__init__"},
        {"0 input_file": "read_csv open_csv"},
    ),
    "pyarrow.orc": (_ARROW, {"1 where": "ORCWriter.__init__"}, {"1 source": "ORCFile.__init__"}),
    "pyarrow.dataset": (_ARROW, {"1 base_dir": "write_dataset"}, {"0 source": "dataset"}),
    "polars": (
        "polars>=1,<3",
        {
            "1 file": _frame(
                "write_avro write_csv write_ipc write_ipc_stream write_json write_ndjson "
                "write_parquet"
            ),
            "1 target": "DataFrame.write_delta LazyFrame.sink_delta",
            "1 path": _in("LazyFrame", "sink_csv sink_ipc sink_ndjson sink_parquet"),
        },
        {
            "0 source": "read_avro read_csv read_ipc read_ipc_stream read_json read_ndjson "
            "read_parquet scan_csv scan_ipc scan_ndjson scan_parquet"
        },
    ),
    "duckdb": (
        "duckdb>=1,<3",
        {"1 file_name": _in("DuckDBPyRelation", "to_csv to_parquet write_csv write_parquet")},
        {},
    ),
    "readline": (
        "",
        {"0 ": "write_history_file", "1 ": "append_history_file"},
        {"0 ": "read_history_file"},
    ),
}
_DEFAULTS = {f"readline:{verb}_history_file": "~/.history" for verb in ("write", "append")}
_OTHERS = {"pyarrow": [Replacement("pyarrow:OSFile", _os_file, "copied on replay")]}


def _changes(module: str, writers: dict[str, str], readers: dict[str, str]) -> list[Change]:
    changes = [
        _target(path := f"{module}:{name}", place, parameter, _DEFAULTS.get(path))
        for place, table in ((_to_write, writers), (_to_read, readers))
        for parameter, names in table.items()
        for name in names.split()
    ]
    return [*changes, *_OTHERS.get(module, ())]


INTEGRATIONS = [
    Integration(
        module,
        _changes(module, writers, readers),
        versions=versions,
        needs=["replay"],
        acts_past_the_seal=True,
    )
    for module, (versions, writers, readers) in _LIBRARIES.items()
]
