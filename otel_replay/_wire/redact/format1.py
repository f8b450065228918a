"""The default rules with which format 1 tapes were redacted.

Replay redacts what the code sends before it compares, so such a tape needs exactly these. They
must never change, and nothing is recorded with them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from otel_replay._wire.redact import assignments, formats, names
from otel_replay._wire.redact.assignments import COOKIES, VALUE_NEXT, Found
from otel_replay._wire.redact.defaults import Defaults
from otel_replay._wire.redact.edits import Lazy
from otel_replay._wire.redact.keywords import END, SIGNS, QuickTest
from otel_replay._wire.redact.ledger import CREDENTIAL

if TYPE_CHECKING:
    from otel_replay._wire.redact.scanner import Scanner

_KEYS = (
    "api access secret private signing encryption master account subscription license auth app "
    "application client consumer session shared ssh service servicerole admin functions"
)
_ENDINGS = (
    *("password", "passwords", "passwd", "passphrase", "passcode", "pwd", "passwordhash"),
    *("passwordconfirmation", "passwordconfirm", "secret", "secrets", "secretstring"),
    *("secretvalue", "secretkeybase", "authorization", "credential", "credentials"),
    *("token", "accesstokens", "apitokens", "apikeys", "accesskeyid", "cookie", "cookies"),
    *("jwt", "clientassertion", "codeverifier", "basicauth", "dbpass", "smtppass", "userpass"),
    *(kind + "key" for kind in _KEYS.split()),
)
_EXACT = frozenset({"auth", "xauth", "bearer", "xkey"})
_TOKENS = (
    "page next continuation pagination paging sync cursor resume resumption progress idempotency "
    "clientrequest cancellation stop eos bos pad unk sep cls mask special start end first last "
    "max min per input output prompt completion num"
)
_ORDINARY = (*(kind + "token" for kind in _TOKENS.split()), "allowcredentials", "oldpwd")
_SHAPES = (
    rb"sk-(?=[\w-]{0,200}[0-9A-Z]|(?:proj|ant)-|[a-z]{20})[\w-]{17,}+",
    rb"[sr]k_(?:live|test)_\w{12,}+|sk_[0-9a-f]{32,}+|whsec_[\w+/]{20,}+=*+",
    rb"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}(?![A-Za-z0-9])|ABSK[\w+/]{60,}+=*+",
    rb"gh[pousr]_\w{20,}+|github_pat_\w{20,}+|glpat-[\w-]{16,}+",
    rb"AIza[\w-]{30,45}+(?![\w+-])|ya29\.[\w-][\w.-]{18,}[\w-]|GOCSPX-[\w-]{20,}+",
    rb"(?:xox[abeprs]|xapp)-[\w-]{15,}+",
    rb"(?:hf|gsk|r8|npm|shpat|shpss|dop_v1|lin_api|ntn)_[A-Za-z0-9]{24,}+",
    rb"(?:xai|pplx|nvapi|tvly|pypi)-(?=[\w-]{0,60}[0-9A-Z])[\w-]{30,}+",
    rb"(?:lsv2_(?:pt|sk)|pcsk|sb_secret)_\w{24,}+|dapi[0-9a-f]{32}|hvs\.[\w-]{24,}+",
    rb"SG\.[\w-]{16,}+\.[\w-]{16,}+|AGE-SECRET-KEY-1\w{40,}+",
    rb"eyJ[\w-]{8,}+\.(?:eyJ|(?=[\w-]*+\.))[\w-]*+(?:\.[\w-]++){0,3}",
)
_PRIVATE_KEY = (
    rb"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,6}-----"
    rb"(?:[\w+/=\s\\:,.]|-(?!----))*+(?:-----END [A-Z ]{0,50}-----)?"
)
_KEY_FORMATS = formats.Keys(_SHAPES, _PRIVATE_KEY)
_NAMES = (
    rb"k(?:ey(?:(?:s|.?id)?%b)|ie(?<=cookie)s?%b|en(?<=token)"
    rb"(?:%b|(?:(?<=(?:ss|pi).token)|(?<=(?:ss|pi)token))s))" % ((END,) * 3),
    rb"w(?:d(?<=pwd)|t(?<=jwt))",
    rb"cre(?:t(?<=secret)[a-z_-]{0,9}+%b|dentials?%b)" % ((END,) * 2),
    rb"uth(?<=auth)(?:orization)?" + END,
    rb"ss(?:(?<=pass)(?:(?:w|.?phrase|.?code)[a-z_-]{0,18}+)?%b|ertion%b)" % ((END,) * 2),
    rb"verifier" + END,
    rb"bearer",
    rb"=(?:(?<=sig=)|(?<=ture=)|(?<=code=)|(?<=id=)|(?<=hmac=))",
    rb"--[a-z][\w-]{1,80}+ ",
)
_OPENING = Lazy(
    r"""(?:\w{1,20}\(|\[(?=\\*+["']))?[bru]?(?:"{2}(?=")|'{2}(?='))?(\\{0,64}+)(["'`])"""
)


def _label(name: str) -> str | None:
    short = names.squeezed(name).rstrip("0123456789")
    ends_so = short.endswith(_ENDINGS) and not short.endswith(_ORDINARY)
    return CREDENTIAL if (short in _EXACT or ends_so) and name.count(" ") < 4 else None


def _in_text(text: str, scanner: Scanner) -> Iterator[Found]:
    done = 0
    for named in assignments.names_in(text):
        name, quote, sign = named[1] or named[2], named[3], named[4] or "="
        start, at = named.span()
        if start < done:
            continue
        label, found = scanner.rules.label(name), None
        if sign == "=" and not quote and text.endswith(("?", "&"), 0, start):
            always = CREDENTIAL if names.squeezed(name) in ("key", "pass") else None
            found = assignments.parameter(text, at, name, label or always)
        elif label is None:
            continue
        elif quote and (value := VALUE_NEXT.re.match(text, named.end(2))):
            found = _quoted(text, _OPENING.re.match(text, value.end()), label)
        elif sign == ">":
            found = assignments.element(text, start, at, label)
        elif sign == ",":
            if assignments.is_pair(text, named):
                found = _quoted(text, _OPENING.re.match(text, at), label)
        elif quote and sign.startswith("is"):
            continue
        elif opening := _OPENING.re.match(text, at):
            found = _quoted(text, opening, label)
        elif name.lower().endswith("cookie") and (line := COOKIES.re.match(text, at)):
            done = line.end()
            yield from assignments.cookies(line[0], at, name.lower().startswith("set"))
        elif name != "PWD" or not text.startswith("/", at):
            found = assignments.bare(text, at, name, label, sign)
        if found and found.start < found.end:
            done = found.end
            yield found


def _quoted(text: str, opening: re.Match[str] | None, label: str) -> Found | None:
    return opening and assignments.quoted(text, opening, label)


_QUICK = QuickTest([*_NAMES, *SIGNS], _KEY_FORMATS)
FORMAT_1 = Defaults(_label, _in_text, _QUICK, follows_values=False)
