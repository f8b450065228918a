"""A function that two patches stand on is still found where modules have imported it."""

import sys
from types import ModuleType

from otel_replay._patch.rebinding import rebind


def test_a_module_that_was_loaded_between_two_searches_is_updated(monkeypatch):
    original, inner, outer = (lambda: 0), (lambda: 1), (lambda: 2)
    rebind([(original, outer)])
    monkeypatch.setitem(sys.modules, "late", late := ModuleType("late"))
    late.function = outer
    rebind([(outer, original), (inner, original)])
    assert late.function is original
