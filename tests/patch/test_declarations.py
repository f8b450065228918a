"""The declarations are complete, and what lists them is true."""

import ast
import importlib
import re
import sys
from pathlib import Path

import pytest

from otel_replay import _integrations
from otel_replay._cli._doctor.patches import Row, lines
from tests.patch.page import PAGE, page
from tests.support.app import App

OURS = Path(_integrations.__file__).parent
# These have an underscore only to keep out of the way of users' own names.
PUBLIC = {"_getframe", "_replace", "_asdict", "_fields", "_exit", "_get_running_loop"}


def test_the_page_is_true():
    assert PAGE.read_text() == page(), "Run: python -m tests.patch.page"


def private_reads(file):
    """The private attributes that a file uses on anything but its own objects."""
    nodes = list(ast.walk(ast.parse(file.read_text())))
    attributes = [each for each in nodes if isinstance(each, ast.Attribute)]
    names = {each.attr for each in attributes if ast.unparse(each.value) != "self"}
    names |= {
        each.args[1].value
        for each in nodes
        if isinstance(each, ast.Call) and ast.unparse(each.func) == "getattr"
        if len(each.args) == 2 and isinstance(each.args[1], ast.Constant)
    }
    return {name for name in names - PUBLIC if re.fullmatch(r"_[a-zA-Z]\w*", name)}


def our_own(file):
    """The attributes and methods of our classes in the file's folder."""
    texts = (each.read_text() for each in file.parent.glob("*.py"))
    own = r"self\.(_\w+)(?:: .+)? = |def (_\w+)\(self[,)]"
    return {"".join(found) for text in texts for found in re.findall(own, text)}


def declared_beside(file):
    """The helper files of a library that has a folder declare nothing themselves."""
    own_folder = file.parent.parent != OURS and file.parent != OURS
    for each in file.parent.glob("*.py") if own_folder else [file]:
        parts = each.relative_to(OURS).with_suffix("").parts
        name = ".".join([_integrations.__name__, *parts]).removesuffix(".__init__")
        for integration in getattr(importlib.import_module(name), "INTEGRATIONS", ()):
            for path in (*integration.private, *(change.path for change in integration.targets)):
                yield re.split(r"[.:]", path)[-1].removesuffix("?")


def test_every_private_name_that_is_read_is_declared():
    missing = {
        str(file.relative_to(OURS)): names
        for file in OURS.rglob("*.py")
        if (names := private_reads(file) - our_own(file) - set(declared_beside(file)))
    }
    assert not missing


def test_every_library_has_its_versions():
    declared = _integrations.built_in()
    lacking = {each.library for each in declared} - {
        each.library for each in declared if each.versions
    }
    assert lacking <= {*sys.stdlib_module_names, "_interpreters", "_xxsubinterpreters"}


def test_declaring_imports_no_library(app):
    done = app.python("""
        import json, sys
        from otel_replay._integrations import built_in
        libraries = {each.library for each in built_in()} | {"pydantic"}
        loaded = libraries & set(sys.modules) - sys.stdlib_module_names - {"opentelemetry"}
        print(json.dumps(sorted(loaded)))
    """)
    assert done.json == []


PLUG_IN = """
from otel_replay._patch.declaration import Integration, Target

def declare(module, **options):
    return Integration(module, [Target(f"{module}:ask", lambda real: real())], **options)

ONE = declare("fine", versions="fine>=1,<2")
MORE = [*map(declare, ["strange", "absent", "crashes"]), declare("fine", needs=["replay"])]
WRONG = "no integration"
"""


@pytest.fixture(scope="module")
def doctor(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("doctor")).write(PLUG_IN, "plug_in.py")
    app.write("print('noise')\ndef ask(): pass", "fine.py").write("", "strange.py")
    app.write("1 / 0", "crashes.py").write("open('ran', 'w')", "agents.py")
    app.write("Name: fine\nVersion: 2.0\n", "fine-2.0.dist-info/METADATA")
    points = [f"{name} = plug_in:{name}" for name in ("ONE", "MORE", "WRONG", "MISSING")]
    group = "\n".join(["[otel_replay.integrations]", *points])
    return app.write(group, "fine-2.0.dist-info/entry_points.txt")


@pytest.mark.slow
def test_the_doctor_says_what_is_patched_and_why_not(doctor):
    done = doctor.cli("doctor", "--patches", "--json")
    assert (done.code, done.json["status"]) == (1, "unhealthy")
    rows = done.json["patches"]
    assert [row["module"] for row in rows if row["status"] == "failed"] == ["strange"]
    text = "\n".join(lines([Row(**row) for row in rows]))
    for line in (
        "fine (fine 2.0, declared >=1,<2): patched. fine 2.0 is outside the versions",
        "  recorded             fine:ask",
        "  More is patched for: replay.",
        "  copied on replay     _sqlite3:Cursor.execute",
        "strange: failed. This version of strange cannot be hooked (AttributeError",
        "crashes: not patched. It cannot be imported (ZeroDivisionError",
        "  forbidden on replay  socket:socket.connect",
    ):
        assert f"\n{line}" in f"\n{text}"
    assert re.search(r"^Not installed: .*\babsent\b", text, re.MULTILINE)
    assert "only for: ." not in text
    assert "): not patched. It is patched only for: replay." in text
    assert not re.search(r"^(fine|_sqlite3)\b.*: not patched", text, re.MULTILINE)
    assert all(row["targets"] for row in rows if row["status"] == "patched")
    assert " is outside the versions" not in text.replace("fine 2.0 is outside the versions", "")
    assert not (doctor.folder / "ran").exists()


def test_a_broken_plug_in_warns_once_and_the_others_work(doctor):
    done = doctor.python("""
        import fine, otel_replay
        for _ in range(2):
            otel_replay.ReplaySpanProcessor()
        print(hasattr(fine.ask, "__wrapped__"))
    """)
    assert done.out == "noise\nTrue\n"
    assert sorted(re.findall(r"without the plug-in (\w+)", done.err)) == ["MISSING", "WRONG"]
