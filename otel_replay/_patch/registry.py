"""Applies declarations when their libraries are imported, lists them, and undoes them.

A processor, an open run and a replay each hold the patches. They go when the last lets go.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from contextvars import Context
from dataclasses import dataclass, field
from functools import partial

import wrapt

from otel_replay._patch.attributes import Patch, locate
from otel_replay._patch.declaration import Change, Effect, Integration
from otel_replay._patch.installed import is_namesake
from otel_replay._patch.rebinding import rebind
from otel_replay._run import PROCESS, Unwind
from otel_replay._run.log import warn_once


@dataclass
class Applied:
    """What became of a declaration in this process."""

    changes: list[Change] = field(default_factory=list)
    patches: list[Patch] = field(default_factory=list)
    undo: ExitStack = field(default_factory=ExitStack)
    failure: str = ""


class Registry:
    def __init__(self) -> None:
        self.applied: dict[Integration, Applied] = {}
        self._declared: dict[Integration, None] = {}
        self._holds: dict[object, frozenset[str]] = {}
        self._lock = threading.RLock()

    def declare(self, integrations: Iterable[Integration]) -> None:
        for each in integrations:
            if each not in self._declared:
                self._declared[each] = None
                wrapt.register_post_import_hook(partial(self._imported, each), each.module)

    def hold(self, needs: Iterable[str]) -> Callable[[], None]:
        """Patch for these values of `capture`, or "replay". Gives the way to let go."""
        holder, needs = object(), frozenset(needs)
        covered = any(needs <= held for held in self._holds.copy().values())
        self._holds[holder] = needs
        if not covered:
            Context().run(self._settle)
        return partial(self._let_go, holder)

    def _let_go(self, holder: object) -> None:
        needs = self._holds.pop(holder, None)
        if needs is not None and not any(needs <= held for held in self._holds.copy().values()):
            Context().run(self._settle)

    def unhooked(self) -> dict[Integration, str]:
        return {each: how.failure for each, how in self.applied.copy().items() if how.failure}

    def _is_wanted(self, integration: Integration) -> bool:
        needs = set(integration.needs)
        return any(not needs or needs & held for held in self._holds.copy().values())

    def _settle(self) -> None:
        with self._lock:
            swaps = []
            for each in reversed(list(self.applied)):
                if not self._is_wanted(each):
                    (applied := self.applied.pop(each)).undo.close()
                    swaps += [(p.replacement, p.original) for p in applied.patches if p.is_global]
            rebind(swaps)
            self._apply([each for each in self._declared if _is_imported(each.module)])

    def _imported(self, integration: Integration, _: object) -> None:
        # Not under the lock: its holder may be waiting for this very import to end.
        Context().run(self._apply, [integration])
        failed = integration in self.unhooked()
        if failed and integration.acts_past_the_seal and PROCESS.seal is not None:
            raise Unwind  # The replayed code imports it just now.

    def _apply(self, integrations: list[Integration]) -> None:
        swaps = []
        for each in filter(self._is_wanted, integrations):
            if self.applied.setdefault(each, applied := Applied()) is applied:
                _apply_whole(each, applied)
                swaps += [(p.original, p.replacement) for p in applied.patches if p.is_global]
        rebind(swaps)

    def _after_fork(self) -> None:
        self._lock = threading.RLock()


def _is_imported(name: str) -> bool:
    spec = getattr(sys.modules.get(name), "__spec__", None)
    return sys.modules.get(name) is not None and not getattr(spec, "_initializing", False)


def _apply_whole(integration: Integration, applied: Applied) -> None:
    try:
        if integration.common_name and is_namesake(integration):
            return
        for path in integration.private:
            locate(path)
        for change in integration.targets:
            _apply_one(change, applied)
    except Exception as error:
        applied.undo.close()
        applied.changes, applied.patches, library = [], [], integration.library
        applied.failure = (
            f"This version of {library} cannot be hooked ({type(error).__name__}: {error}), so "
            "its calls are not on the tape. docs/patches.md lists the versions that can."
        )
        warn_once(library, f"goes on without {library}. {applied.failure}")


def _apply_one(change: Change, applied: Applied) -> None:
    if isinstance(change, Effect):
        applied.undo.callback(change.start())
    else:
        try:
            holder, name = locate(change.path)
        except (AttributeError, ImportError):
            if change.optional:
                return
            raise
        patch = Patch(change, holder, name)
        patch.apply()
        applied.undo.callback(patch.undo)
        applied.patches.append(patch)
    applied.changes.append(change)


REGISTRY = Registry()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=REGISTRY._after_fork)
