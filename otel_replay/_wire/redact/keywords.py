"""A quick test for whatever the default rules could find, in text escaped in any way.

An expression is fast only if it starts with a literal, and faster the rarer that is. So each
starts at a rare letter that several names share, and looks behind for the rest.
"""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

from otel_replay._wire.redact.formats import Keys, key_spans

END = rb"""\d{0,9}+(?:[\\"'=:>\]*]|[ \t]{1,8}+[=:']| is|\n  )"""
# A name also ends where a table's cell does, at a colour code, and before a comparison.
_REST = rb"(?:\.?[\w-]){0,40}+(?:%b|[,;]\w| {0,80}+(?:[|\r\n]|\\n)|[\t\x1b]| ?!=)" % END

# What may hide or mark a secret without a name: an escape or a URL.
SIGNS = (
    rb"%[0-9a-f]{2}",
    rb"\\(?:u00[2-7]|/)",
    rb"/(?:/[^\s/@]{1,2200}+@|/hooks\.|webhook(?:s|b2)/|bot)",
)
# Every name in names.py and every command in commands.py must match one of these.
CLUES = (
    rb"k(?:ey(?!word|board|error)%b|ie(?<=cookie)s?%b|up(?<=backup).?codes?%b"
    rb"|en(?<=token)(?:(?!iz|s)%b|s(?!\\*+\": ?\d)%b))" % (_REST, END, END, _REST, END),
    rb"w(?:d(?<=pwd)|t(?<=jwt)|ord(?<=password)|(?<=pw)%b|(?<=failing row))" % END,
    rb"c(?:(?<=mnemonic)|re(?:t(?<=secret)|dential))" + _REST,
    rb"uth(?<=auth)(?!or(?!iz))" + _REST,
    rb"ss(?:(?<=pass)(?!ed|es|ag|en|iv|ing|port)(?: phrase| code)?%b|ertion%b"
    rb"| (?:(?<=storepass )|(?<=keypass )))" % (_REST, END),
    rb"v(?:er(?:ifier|y(?<=recovery).?(?:codes?|phrase))%b| (?<=env )\w++ )" % END,
    rb"b(?:earer|y(?<=identified by) ')",
    rb"d(?<=seed)(?: phrase)?" + _REST,
    rb"-(?=[apuw-])(?:-[a-z][\w-]{1,80}+ |(?<= -)[apuw])",
    # Of ids, only an app's and a session's.
    rb"=(?:(?<=sig=)|(?<=ture=)|(?<=code=)|(?<=hmac=)|(?<=[pn]id=)|(?<=[pn_-][_-]id=)"
    rb"|(?<=_salt=)|(?<=_pepper=)|(?<=\)=)\()",
    *SIGNS,
)

# Keys, roles and header values recur in every run.
_SHORT, _MOST_REMEMBERED = 80, 4096


class QuickTest:
    """`clues` are for text in lower case. Every match of one must begin with its first byte."""

    def __init__(self, clues: Sequence[bytes], keys: Keys) -> None:
        self._clues = clues
        self.keys = keys
        self._clean: set[bytes] = set()

    @cached_property
    def _searches(self) -> list[tuple[int, Callable[[bytes], object]]]:
        return [(clue[0], re.compile(clue).search) for clue in self._clues]

    def suspects(self, data: bytes) -> bool:
        short = len(data) <= _SHORT
        if short and data in self._clean:
            return False
        lower = data.lower()
        for first, search in self._searches:
            if first in lower and search(lower):  # One byte is found many times faster.
                return True
        if key_spans(data, self.keys):
            return True
        if short:
            if len(self._clean) >= _MOST_REMEMBERED:
                self._clean.clear()
            self._clean.add(data)
        return False
