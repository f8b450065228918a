"""Notices that someone has taken a patch of ours away, and mends that or says so.

What has wrapped our wrapper is fine. Where the standard library's own function is back, we patch
again. Anything else, such as a mock, is somebody's on purpose: it stays, and the tape names it.
"""

from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import wrapt

from otel_replay._core.errors import ignoring
from otel_replay._patch.attributes import Patch, is_wrapper, locate
from otel_replay._patch.declaration import Target
from otel_replay._patch.rebinding import rebind
from otel_replay._patch.registry import REGISTRY, Applied

_DEPTH = 6


def check() -> list[str]:
    """For the start of a run. Gives what its tape should say."""
    notes = []
    for applied in REGISTRY.applied.copy().values():
        for patch in applied.patches:
            if patch.members.get(patch.name) is not patch.seen:
                _look_at(patch, applied)
            if patch.displaced:
                notes.append(patch.displaced)
    return notes


def _look_at(patch: Patch, applied: Applied) -> None:
    found = patch.members.get(patch.name)
    patch.seen, patch.displaced = found, ""
    if found is patch.original:
        patch.apply()
        patch.seen = patch.replacement
        rebind([(found, patch.replacement)] if patch.is_global else [])
    elif type(found) is BuiltinFunctionType:
        _patch_again(patch, applied, patch.holder)
    elif not _is_hooked(found, patch):
        patch.displaced = (
            f"{patch.change.path.replace(':', '.')} was replaced after otel-replay had patched "
            "it, so its calls may be missing from the tape."
        )


def _is_hooked(found: Any, patch: Patch) -> bool:
    return is_wrapper(found) or _leads_to_ours(found, patch.replacement, _DEPTH)


def _leads_to_ours(value: Any, ours: Any, depth: int) -> bool:
    if value is ours or value is getattr(ours, "__func__", ours) or depth == 0:
        return depth > 0
    inner = [getattr(value, name, None) for name in ("__wrapped__", "__func__")]
    for cell in (type(value) is FunctionType and value.__closure__) or ():
        with ignoring(ValueError):  # An empty cell.
            inner.append(cell.cell_contents)
    return any(_leads_to_ours(each, ours, depth - 1) for each in inner if callable(each))


def follow(module: ModuleType) -> None:
    """Patch whatever our paths in this module name now, since a library has swapped them."""
    for patch, applied in _latest():
        if _module_of(patch) == module.__name__:
            with ignoring(AttributeError):
                holder, name = locate(patch.change.path)
                # A hook calls what it finds, but a replacement would push that aside.
                fits = isinstance(patch.change, Target) or holder is not patch.holder
                if fits and not _is_hooked(vars(holder).get(name), patch):
                    _patch_again(patch, applied, holder)


def follow_fresh_copies(unloaded: set[str]) -> None:
    """These modules were taken out of `sys.modules`, so their next import makes new ones."""
    for name in unloaded & {_module_of(patch) for patch, _ in _latest()}:
        wrapt.register_post_import_hook(follow, name)


def _latest() -> list[tuple[Patch, Applied]]:
    everything = REGISTRY.applied.copy().values()
    return list({p.change: (p, each) for each in everything for p in each.patches}.values())


def _module_of(patch: Patch) -> str:
    return patch.change.path.partition(":")[0]


def _patch_again(old: Patch, applied: Applied, holder: Any) -> None:
    applied.add(patch := Patch(old.change, holder, old.name))
    rebind([(patch.original, patch.replacement)] if patch.is_global else [])
