import runpy

import pytest

from otel_replay._boundaries.source_marks import _mark

SOURCE = '''
LIMIT = 3
OTHER = 4

def helper(text):
    return f"{text!r:>{LIMIT}} é"

def unrelated():
    return OTHER

class Shop:
    def check(self):
        return True

    def sell(self, item: str, count=1) -> str:
        """Sells."""
        if self.check():
            return helper(item) * count
'''


def mark(folder, source):
    (file := folder / f"shop{len(list(folder.iterdir()))}.py").write_text(source, "utf-8")
    code = runpy.run_path(str(file))["Shop"].sell.__code__
    return _mark(code, id(code))


def test_the_mark_is_the_same_on_every_version_of_python(tmp_path):
    assert mark(tmp_path, SOURCE) == "94bda3cc10983002"


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("* count", "+ count", True),
        ("count=1", "count=2", True),
        ("return True", "return False", True),
        (" é", " e", True),
        ("LIMIT = 3", "LIMIT = 5", True),
        ("OTHER = 4", "OTHER = 5", False),
        ("Sells.", "Sells an item.", False),
        ("item: str", "item: bytes", False),
        ("helper(item) * count", "(\n  helper(item)  # Once.\n  * count)", False),
        ("class Shop:", "\n\nimport os\nclass Shop:", False),
    ],
)
def test_only_what_the_body_does_counts(tmp_path, old, new, counts):
    assert (mark(tmp_path, SOURCE) != mark(tmp_path, SOURCE.replace(old, new))) is counts


REACHING = """
from math import floor as rounded
RATES = {}
RATES["eu"] = 1
RATES.update(us=2)
LOW, HIGH = 3, 4

def retry(times):
    return lambda function: function

class Base:
    def fee(self):
        return 5

    def unused(self):
        return 6

class Shop(Base):
    @retry(7)
    def sell(self):
        return rounded(RATES["eu"] * self.fee() + HIGH)
"""


@pytest.mark.parametrize("old", ["floor", "1", "2", "4", "5", "6", "7"])
def test_what_the_body_reaches_in_its_file_counts(tmp_path, old):
    edited = REACHING.replace(old, "ceil" if old == "floor" else "9")
    assert (mark(tmp_path, REACHING) != mark(tmp_path, edited)) is (old != "6")


def test_code_without_a_file_has_no_mark():
    code = eval("lambda: 1").__code__
    assert _mark(code, id(code)) == ""
