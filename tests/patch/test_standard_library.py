"""A new Python must not quietly lose a hook in its standard library."""

import sys

PROGRAM = """
import contextlib, importlib, json, sys
from otel_replay._integrations import built_in
from otel_replay._patch.registry import REGISTRY

present = []
for each in built_in():
    if each.library in {*sys.stdlib_module_names, "_interpreters", "_xxsubinterpreters"}:
        with contextlib.suppress(ImportError):
            importlib.import_module(each.module)
            present.append(each)
REGISTRY.declare(present)
let_go = REGISTRY.hold({need for each in present for need in each.needs})
made = {each: REGISTRY.applied[each].changes for each in present}
lacking = [one.path for each in present for one in each.targets if one not in made[each]]
let_go()
print(json.dumps({"modules": [each.module for each in present], "lacking": lacking}))
"""
# Each with the first version that has it.
LATER = {
    "concurrent.futures:InterpreterPoolExecutor.submit": (3, 14),
    "uuid:uuid6": (3, 14),
    "uuid:uuid7": (3, 14),
}
NOT_EVERYWHERE = ("os:chflags", "os:lchflags", "os:lchmod", "_xxsubinterpreters:")


def test_every_hook_applies_without_a_warning(app):
    done = app.run("-W", "default", "-c", PROGRAM)
    assert (done.code, done.err) == (0, "")
    assert {"asyncio", "threading", "os", "uuid"} <= {*done.json["modules"]}
    lacking = {path for path in done.json["lacking"] if not path.startswith(NOT_EVERYWHERE)}
    assert lacking == {path for path, first in LATER.items() if sys.version_info < first}
