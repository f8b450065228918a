"""A quick test for whatever the default rules could find, in text escaped in any way.

An expression is fast only if it starts with a literal, and faster the rarer that is. So each
starts at a rare letter that several names share, and looks behind for the rest.
"""

from collections.abc import Sequence

from otel_replay._wire.redact.edits import Lazy
from otel_replay._wire.redact.formats import Keys, key_spans

Clues = Sequence[tuple[int, Lazy[bytes]]]
"""Expressions for text in lower case, each with a byte that the text must hold, or 0."""

END = rb"""\d{0,9}+(?:[\\"'=:>\]*]|[ \t]{1,8}+[=:']| is|\n  )"""
# A name also ends where a table's cell does, at a colour code, and before a comparison.
_REST = rb"(?:\.?[\w-]){0,40}+(?:%b|[,;]\w| {0,80}+(?:[|\r\n]|\\n)|[\t\x1b]| ?!=)" % END

# What may hide or mark a secret without a name: an escape, an option, a query or a URL.
SIGNS: Clues = (
    (ord("%"), Lazy(rb"%[0-9a-f]{2}")),
    (ord("\\"), Lazy(rb"\\(?:u00[2-7]|/)")),
    (ord("="), Lazy(rb"=(?:(?<=sig=)|(?<=ture=)|(?<=code=)|(?<=id=)|(?<=hmac=))")),
    (ord("/"), Lazy(rb"/(?:/[^\s/@]{1,2200}+@|/hooks\.|webhook(?:s|b2)/|bot)")),
)
# Every name in names.py and every command in commands.py must match one of these.
CLUES: Clues = (
    (
        0,
        Lazy(
            rb"k(?:ey(?!word|board|error)%b|ie(?<=cookie)s?%b|up(?<=backup).?codes?%b"
            rb"|en(?<=token)(?:(?!iz|s)%b|s(?!\\*+\": ?\d)%b))" % (_REST, END, END, _REST, END)
        ),
    ),
    (0, Lazy(rb"w(?:d(?<=pwd)|t(?<=jwt)|ord(?<=password)|(?<=pw)%b)" % END)),
    (0, Lazy(rb"c(?:(?<=mnemonic)|re(?:t(?<=secret)|dential))" + _REST)),
    (0, Lazy(rb"uth(?<=auth)(?!or(?!iz))" + _REST)),
    (
        0,
        Lazy(
            rb"ss(?:(?<=pass)(?!ed|es|ag|en|iv|ing|port)(?: phrase| code)?%b|ertion%b)"
            % (_REST, END)
        ),
    ),
    (
        0,
        Lazy(rb"v(?:er(?:ifier|y(?<=recovery).?(?:codes?|phrase))%b| (?<=env )\w++ )" % END),
    ),
    (0, Lazy(rb"b(?:earer|y(?<=identified by) ')")),
    (0, Lazy(rb"d(?<=seed)(?: phrase)?" + _REST)),
    (ord("-"), Lazy(rb"-(?=[apuw-])(?:-[a-z][\w-]{1,80}+ |(?<= -)[apuw])")),
    (ord("="), Lazy(rb"=(?:(?<=_salt=)|(?<=_pepper=)|(?<=\)=)\()")),
    (0, Lazy(rb"failing row|pass(?:(?<=storepass)|(?<=keypass)) ")),
    *SIGNS,
)

# Keys, roles and header values recur in every run.
_SHORT, _MOST_REMEMBERED = 80, 4096


class QuickTest:
    def __init__(self, clues: Clues, keys: Keys) -> None:
        self._clues = clues
        self.keys = keys
        self._clean: set[bytes] = set()

    def suspects(self, data: bytes) -> bool:
        short = len(data) <= _SHORT
        if short and data in self._clean:
            return False
        lower = data.lower()
        for sign, clue in self._clues:
            if (not sign or sign in lower) and clue.re.search(lower):
                return True
        if any(key_spans(data, self.keys)):
            return True
        if short:
            if len(self._clean) >= _MOST_REMEMBERED:
                self._clean.clear()
            self._clean.add(data)
        return False
