"""A quick test for whatever the default rules could find, in text escaped in any way.

An expression is fast only if it starts with a literal, and faster the rarer that is. So each
starts at a rare letter that several names share, and looks behind for the rest.
"""

from otel_replay._wire.redact.edits import Lazy
from otel_replay._wire.redact.formats import key_spans

_END = rb"""\d{0,9}+(?:[\\"'=:>\]*]|[ \t]{1,8}+[=:']| is|\n  )"""
# Every name in names.py must match one of these.
_NAMES = (
    Lazy(
        rb"k(?:ey(?:(?:s|.?id)?%b)|ie(?<=cookie)s?%b|en(?<=token)"
        rb"(?:%b|(?:(?<=(?:ss|pi).token)|(?<=(?:ss|pi)token))s))" % ((_END,) * 3)
    ),
    Lazy(rb"w(?:d(?<=pwd)|t(?<=jwt))"),
    Lazy(rb"cre(?:t(?<=secret)[a-z_-]{0,9}+%b|dentials?%b)" % ((_END,) * 2)),
    Lazy(rb"uth(?<=auth)(?:orization)?" + _END),
    Lazy(rb"ss(?:(?<=pass)(?:(?:w|.?phrase|.?code)[a-z_-]{0,18}+)?%b|ertion%b)" % ((_END,) * 2)),
    Lazy(rb"verifier" + _END),
    Lazy(rb"bearer"),
)
# What may hide or mark a secret without a name: an escape, an option, a query or a URL.
_SIGNS = (
    (ord("%"), Lazy(rb"%[0-9a-f]{2}")),
    (ord("-"), Lazy(rb"--[a-z][\w-]{1,80}+ ")),
    (ord("\\"), Lazy(rb"\\(?:u00[2-7]|/)")),
    (ord("="), Lazy(rb"=(?:(?<=sig=)|(?<=ture=)|(?<=code=)|(?<=id=)|(?<=hmac=))")),
    (ord("/"), Lazy(rb"/(?:/[^\s/@]{1,2200}+@|/hooks\.|webhooks/|bot)")),
)

# Keys, roles and header values recur in every run.
_SHORT, _MOST_REMEMBERED = 80, 4096
_clean: set[bytes] = set()


def has_keyword(data: bytes) -> bool:
    short = len(data) <= _SHORT
    if short and data in _clean:
        return False
    lower = data.lower()
    for name in _NAMES:
        if name.re.search(lower):
            return True
    for sign, pattern in _SIGNS:
        if sign in lower and pattern.re.search(lower):
            return True
    if any(key_spans(data)):
        return True
    if short:
        if len(_clean) >= _MOST_REMEMBERED:
            _clean.clear()
        _clean.add(data)
    return False
