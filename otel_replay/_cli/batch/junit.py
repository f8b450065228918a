"""A batch's results as JUnit XML."""

import re
from pathlib import Path
from xml.etree import ElementTree

from otel_replay._cli.batch.results import label
from otel_replay._cli.batch.workers import Result
from otel_replay._cli.files import replaceable, writing
from otel_replay._core.text import printable

_ELEMENTS = {
    "diverged": "failure",
    "altered": "failure",
    "unverified": "failure",
    "reproduced": None,
}


def prepare(name: str) -> Path:
    """Before the work, so that a wrong path costs none and no old report is taken for this one."""
    with writing(replaceable(name, "<testsuite")) as path:
        path.write_bytes(b"")
    return path


def write(path: Path, results: list[Result], strict: bool) -> None:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="otel-replay")
    for result in results:
        case = ElementTree.SubElement(
            suite,
            "testcase",
            classname=_text(result["entry"] or "otel-replay"),
            name=_text(label(result)),
            time=str(result["seconds"]),
        )
        status = result["status"]
        if result["unverified"]:
            properties = ElementTree.SubElement(case, "properties")
            for line in result["unverified"]:
                ElementTree.SubElement(properties, "property", name="unverified", value=_text(line))
            if strict and status == "reproduced":
                status = "unverified"
        if element := _ELEMENTS.get(status, "error"):
            lines = list(map(_text, result["text"].split("\n")))
            problem = ElementTree.SubElement(case, element, type=status, message=lines[0])
            problem.text = "\n".join(lines)
    suite.set("tests", str(len(results)))
    suite.set("failures", str(len(suite.findall("*/failure"))))
    suite.set("errors", str(len(suite.findall("*/error"))))
    suite.set("skipped", "0")
    suite.set("time", f"{sum(result['seconds'] for result in results):.3f}")
    ElementTree.indent(root)
    with writing(path):
        ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _text(text: str) -> str:
    """XML has no way to write control characters, surrogates or these two."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
