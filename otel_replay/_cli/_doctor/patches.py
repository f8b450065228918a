"""What a recording process would patch in this environment, found by patching it."""

import logging
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from otel_replay import _integrations
from otel_replay._integrations.neighbours import httpx_spans
from otel_replay._patch.declaration import Integration
from otel_replay._patch.installed import is_distributed, requirement, untested, version_of
from otel_replay._patch.registry import NAMESAKE, REGISTRY
from otel_replay._record.settings import Settings

_ABSENT = "It is not installed."
_ONLY_FOR = "It is patched only for:"


@dataclass
class Row:
    module: str
    distribution: str
    installed: str
    declared: str
    status: Literal["patched", "failed", "not patched"] = "not patched"
    reason: str = ""
    targets: list[dict[str, str]] = field(default_factory=list)
    private: list[str] = field(default_factory=list)


def survey(settings: Settings) -> list[Row]:
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # Or its import downloads one.
    # The rows say all that the registry would warn of. A broken plug-in has no row.
    declared = [*_integrations.built_in(), *_integrations.plugged_in()]
    logging.getLogger("otel_replay").setLevel(logging.ERROR)
    needs = {*settings.captures, *[httpx_spans.NEED] * settings.instrument_httpx}
    if settings.instrument_httpx:
        httpx_spans.prepare(None)
    let_go = _integrations.install(needs)
    try:
        with redirect_stdout(sys.stderr):
            return sorted(map(_row, declared), key=lambda row: (row.distribution, row.module))
    finally:
        let_go()


def _row(integration: Integration) -> Row:
    name, declared = requirement(integration)
    in_python = not name and integration.library in sys.stdlib_module_names
    installed = platform.python_version() if in_python else version_of(name)
    row = Row(integration.module, name, installed, declared, private=[*integration.private])
    row.reason = _not_imported(integration)
    if row.reason:
        return row
    applied = REGISTRY.applied.get(integration)
    if applied is None:
        row.reason = f"{_ONLY_FOR} {', '.join(integration.needs)}."
    elif applied.failure:
        row.status, row.reason = "failed", applied.failure
    elif applied.skipped or not applied.changes:
        row.reason = applied.skipped or "This version has nothing to patch."
    else:
        row.status, row.reason = "patched", untested(integration)
        row.targets = [{"path": each.path, "treatment": each.treatment} for each in applied.changes]
    return row


def _not_imported(integration: Integration) -> str:
    """Import its module, or say why not."""
    try:
        if integration.module not in sys.modules:
            if (spec := find_spec(integration.library)) is None:
                return _ABSENT
            if integration.common_name and _is_own(integration, spec.origin):
                return NAMESAKE
            import_module(integration.module)
    except (Exception, SystemExit) as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if missing and f"{integration.module}.".startswith(f"{missing}."):
            return _ABSENT
        return f"It cannot be imported ({type(error).__name__}: {error})."
    return ""


def _is_own(integration: Integration, file: str | None) -> bool:
    """Whether it is the application's own module of that name, which must not be imported.

    A library that is installed as editable is in no distribution's files either, but lies outside
    the working folder.
    """
    if is_distributed(integration, file):
        return False
    installed = version_of(requirement(integration)[0])
    return not (installed and file) or Path(file or "").resolve().is_relative_to(Path.cwd())


def lines(rows: list[Row]) -> Iterator[str]:
    patched = {row.module for row in rows if row.status == "patched"}
    more = [row for row in rows if row.module in patched and row.reason.startswith(_ONLY_FOR)]
    for row in rows:
        if row.reason == _ABSENT or row in more:
            continue
        version = f"{row.distribution or 'Python'} {row.installed}" if row.installed else ""
        versions = ", ".join(filter(None, [version, row.declared and f"declared {row.declared}"]))
        yield f"{row.module}{versions and f' ({versions})'}: {row.status}. {row.reason}".rstrip()
        for target in row.targets:
            yield f"  {target['treatment']:<20} {target['path']}"
        if row.module in patched:
            patched.remove(row.module)
            reasons = dict.fromkeys(each.reason for each in more if each.module == row.module)
            yield from (f"  More is patched for:{each.removeprefix(_ONLY_FOR)}" for each in reasons)
    if absent := dict.fromkeys(row.module for row in rows if row.reason == _ABSENT):
        yield f"Not installed: {', '.join(absent)}."
