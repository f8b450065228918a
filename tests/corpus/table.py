"""The table in docs/reference/frameworks.md: a row per family, from its run and the registry."""

import re

from otel_replay._integrations import built_in
from tests.corpus.family import ROOT

PAGE = ROOT / "docs/reference/frameworks.md"
_HEAD = """\
| Framework | Version run | Versions declared | What its agents use | Runs reproduced |
|---|---|---|---|---|
"""
_TABLE = re.compile(re.escape(_HEAD) + r"((?:\|.*\n)*)")


def declared(family):
    own = (each for each in built_in() if each.module.startswith(family.module))
    return ", ".join(f"`{versions}`" for versions in sorted({each.versions for each in own}))


def row(proof):
    family, passed = proof.family, sum(not run.faults for run in proof.runs) * (not proof.faults)
    versions = declared(family) or "None needed"
    cells = family.title, proof.version, versions, family.covers
    return f"| {' | '.join(cells)} | {passed} of {2 * len(proof.agents)} |\n"


def rows():
    return {
        line.split(" | ")[0][2:]: line
        for line in _TABLE.search(PAGE.read_text())[1].splitlines(True)
    }


def update(proof):
    found = rows() | {proof.family.title: row(proof)}
    table = _HEAD + "".join(found[title] for title in sorted(found, key=str.lower))
    PAGE.write_text(_TABLE.sub(lambda _: table, PAGE.read_text()))
