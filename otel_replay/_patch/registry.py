"""Applies declarations when their libraries are imported, lists them, and undoes them.

A processor, an open run and a replay each hold the patches. They go when the last lets go.
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import Context
from dataclasses import dataclass, field
from functools import partial
from threading import RLock

import wrapt

from otel_replay._core.errors import from_signal_handler
from otel_replay._patch.attributes import Patch, locate
from otel_replay._patch.declaration import FORMAT_1, Change, Effect, Integration
from otel_replay._patch.installed import check_private, is_namesake, requirement, untested
from otel_replay._patch.rebinding import rebind
from otel_replay._run import PROCESS, Unwind
from otel_replay._run.log import warn_once

NAMESAKE = "The module of this name is the application's own."


@dataclass
class Applied:
    """What became of a declaration in this process."""

    changes: list[Change] = field(default_factory=list)
    patches: list[Patch] = field(default_factory=list)
    undo: ExitStack = field(default_factory=ExitStack)
    failure: str = ""
    skipped: str = ""
    """Why there was nothing to patch."""
    finished: bool = False

    def add(self, patch: Patch) -> None:
        patch.apply()
        self.undo.callback(patch.undo)
        self.patches.append(patch)


class Registry:
    def __init__(self) -> None:
        self.applied: dict[Integration, Applied] = {}
        self._declared: dict[Integration, bool] = {}
        """For each, whether the import of its module has been seen."""
        self._holds: dict[object, frozenset[str]] = {}
        self._settled: set[frozenset[str]] | None = None
        """The holds that the patches now serve. None while they are being changed."""
        self._lock = RLock()

    def declare(self, integrations: Iterable[Integration]) -> None:
        for each in integrations:
            if each not in self._declared:
                self._declared[each] = False
                wrapt.register_post_import_hook(partial(self._imported, each), each.module)
                if each.library != each.module:
                    wrapt.register_post_import_hook(partial(self._look_again, each), each.library)

    def hold(self, needs: Iterable[str]) -> Callable[[], None]:
        """Patch for these `needs` of declarations. Gives the way to let go."""
        holder = object()
        self._holds[holder] = frozenset(needs)
        self._settle_if_changed()
        return partial(self._let_go, holder)

    def _let_go(self, holder: object) -> None:
        self._holds.pop(holder, None)
        self._settle_if_changed()

    def unhooked(self) -> dict[Integration, str]:
        return {each: how.failure for each, how in self.applied.copy().items() if how.failure}

    def _held(self) -> set[frozenset[str]]:
        return set(self._holds.copy().values())

    def _is_wanted(self, integration: Integration) -> bool:
        if not integration.in_format_1 and any(FORMAT_1 in held for held in self._held()):
            return False
        needs = integration.needs
        return any(not needs or held.intersection(needs) for held in self._held())

    def _settle_if_changed(self) -> None:
        """Each run comes through here twice, so the usual case takes no lock."""
        if self._held() != self._settled:
            Context().run(self._settle)

    def _settle(self) -> None:
        with self._lock:
            # A hold may come or go meanwhile, even on this thread, from a finalizer.
            while self._held() != self._settled:
                self._settled = None
                held, declared = self._held(), self._declared.copy()
                self._undo(reversed(self.applied.copy()))
                self._apply(each for each in declared if declared[each] or _is_loaded(each.module))
                self._settled = held

    def _imported(self, integration: Integration, _: object) -> None:
        # Not under the lock: its holder may be waiting for this very import to end.
        self._declared[integration] = True
        Context().run(self._apply, [integration])
        Context().run(self._undo, [integration])  # The last holder may have let go meanwhile.
        failed = integration in self.unhooked()
        if failed and integration.acts_past_the_seal and PROCESS.seal is not None:
            raise Unwind  # The replayed code imports it just now.

    def _look_again(self, integration: Integration, library: object) -> None:
        """A module that renames itself while it is imported, as gevent's do, fires no hook."""
        if not self._declared[integration] and _is_loaded(integration.module):
            self._imported(integration, library)

    def _apply(self, integrations: Iterable[Integration]) -> None:
        swaps = []
        for each in filter(self._is_wanted, integrations):
            # Whichever thread puts its own entry here does the work.
            if self.applied.setdefault(each, applied := Applied()) is not applied:
                continue
            try:
                _apply_whole(each, applied, self._declared.copy())
            except BaseException:
                del self.applied[each]
                raise
            applied.finished = True
            swaps += [(p.original, p.replacement) for p in applied.patches if p.is_global]
        _rebind(swaps)

    def _undo(self, integrations: Iterable[Integration]) -> None:
        swaps = []
        for each in integrations:
            applied = self.applied.get(each)
            if applied and applied.finished and not self._is_wanted(each):
                applied.finished = False
                swaps += [(p.replacement, p.original) for p in applied.patches if p.is_global]
                _take_off(each, applied)
                self.applied.pop(each, None)
        _rebind(swaps)

    def _after_fork(self) -> None:
        self._lock = RLock()


def _is_loaded(name: str) -> bool:
    spec = getattr(sys.modules.get(name), "__spec__", None)
    return sys.modules.get(name) is not None and not getattr(spec, "_initializing", False)


@contextmanager
def _or_warn(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if from_signal_handler(error):
            raise
        warn_once(what, f"could not {what} ({type(error).__name__}: {error}).")


def _rebind(swaps: list[tuple[object, object]]) -> None:
    if not swaps:
        return
    # Where two patches stand on one function, a reference goes past both.
    next_for = {id(old): new for old, new in swaps}
    with _or_warn("update the functions that modules imported by name"):
        rebind((old, next_for.get(id(new), new)) for old, new in swaps)


def _take_off(integration: Integration, applied: Applied) -> None:
    applied.changes, applied.patches = [], []
    with _or_warn(f"undo a patch of {integration.library}"):
        applied.undo.close()


def _why_skipped(integration: Integration, declared: Iterable[Integration]) -> str:
    name = getattr(sys.modules.get(integration.module), "__name__", integration.module)
    if name != integration.module and any(each.module == name for each in declared):
        return f"It is another name for {name}."
    if integration.common_name and is_namesake(integration):
        return NAMESAKE
    return ""


def _apply_whole(
    integration: Integration, applied: Applied, declared: Iterable[Integration]
) -> None:
    try:
        applied.skipped = _why_skipped(integration, declared)
        if applied.skipped:
            return
        doubt = untested(integration)
        for path in integration.private:
            if not path.endswith("?"):
                check_private(path)
        for change in integration.targets:
            _apply_one(change, applied)
    except BaseException as error:
        _take_off(integration, applied)
        if not isinstance(error, Exception) or from_signal_handler(error):
            raise
        library = integration.library
        applied.failure = (
            f"This version of {library} cannot be hooked ({type(error).__name__}: {error}), so "
            "its calls are not on the tape. docs/patches.md lists the versions that can."
        )
        warn_once(library, f"goes on without {library}. {applied.failure}")
        return
    if doubt:
        name = requirement(integration)[0]
        warn_once(f"version of {name}", f"tries {name} all the same. {doubt}")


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
        applied.add(Patch(change, holder, name))
    applied.changes.append(change)


REGISTRY = Registry()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=REGISTRY._after_fork)
