"""Secrets that show by their place in a command, a configuration file or an address."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from otel_replay._wire.redact import names
from otel_replay._wire.redact.assignments import Found, is_template
from otel_replay._wire.redact.edits import Lazy
from otel_replay._wire.redact.ledger import CREDENTIAL

if TYPE_CHECKING:
    from otel_replay._wire.redact.scanner import Scanner

_WORD = (
    r"""\\?["']?(?P<value>(?<=["'])[^\n"'\\]{1,500}+(?=\\?["'])|[^\s"'`\\-][^\s"'`\\]{0,500}+)"""
)
_QUOTED = r"""b?\\?["'](?P<value>[^\s"'\\,)+%.][^\s"'\\]{0,500}+)\\?["']"""
_COMPARED = Lazy(rf"""(?<!\w)(?P<name>\w{{2,80}}+)(?:["'][\])])? ?[=!]==? ?{_QUOTED}""")
_OPTIONS = r"(?: (?:[^\n|;&]|(?<=\\)\n){0,300}?)?"
# Too short to mean a secret anywhere but at the end of a variable's name.
_SHORT_NAMES = ("PW", "SALT", "PEPPER")
_VARIABLE = Lazy(rf"(?<=[A-Z\d])_(?:{'|'.join(_SHORT_NAMES)})={_WORD}")

_REACH = 1500
"""Longer than any match of the expressions below."""
# Each is tried only near its first item. A `name` in it decides in place of the label.
_PLACES = (
    (" -p", CREDENTIAL, Lazy(rf"(?:mysql|mariadb)[\w-]{{0,9}}{_OPTIONS} -p{_WORD}")),
    (" -p", CREDENTIAL, Lazy(rf"(?:sshpass|(?:docker|podman|az) login{_OPTIONS}) -p ?{_WORD}")),
    (" -p", CREDENTIAL, Lazy(rf"\bmongo(?:sh|dump|restore|export|import)?{_OPTIONS} -p ?{_WORD}")),
    (" -p", CREDENTIAL, Lazy(rf"\b(?:7z[az]?|(?:un)?rar){_OPTIONS} -p{_WORD}")),
    (" -P", CREDENTIAL, Lazy(rf"\b(?:(?:un)?zip|sqlcmd|bcp|mosquitto_\w++){_OPTIONS} -P ?{_WORD}")),
    (" -w", CREDENTIAL, Lazy(rf"\bldap[a-z]{{3,9}}{_OPTIONS} -w ?{_WORD}")),
    ("pass ", CREDENTIAL, Lazy(rf" -(?:src|dest)?(?:store|key)pass {_WORD}")),
    *((f"_{each}=", CREDENTIAL, _VARIABLE) for each in _SHORT_NAMES),
    # PostgreSQL's errors quote the values at fault.
    (")=(", "", Lazy(r"Key \((?P<name>\w{2,80}+)\)=\((?P<value>[^\n]{1,500}?)\) [a-z]")),
    (" -a ", CREDENTIAL, Lazy(rf"redis-cli{_OPTIONS} -a {_WORD}")),
    ("curl ", CREDENTIAL, Lazy(rf"curl{_OPTIONS} (?:-u ?|--user[ =])[^\s:]{{0,200}}+:{_WORD}")),
    ("ENV ", "", Lazy(rf"ENV (?P<name>\w{{2,80}}+) {{1,20}}+(?!=){_WORD}")),
    ("value:", "", Lazy(rf"name: [\"']?(?P<name>[\w-]{{2,80}}+)[\"']?\r?\n +value: {_WORD}")),
    ("==", "", _COMPARED),
    ("!=", "", _COMPARED),
    (
        "alue=",
        "",
        # An XML element that names a setting: <add key="ApiKey" value="…"/>.
        Lazy(
            r"""(?i:key|name)=\\?["'](?P<name>[\w.:-]{2,80}+)\\?["']"""
            rf"""(?:\s{{1,40}}+type=\S{{1,40}}+)?\s{{1,40}}+[Vv]alue=(?=\\?["']){_WORD}"""
        ),
    ),
    (
        "ParameterValue",
        "",
        Lazy(
            r"""ParameterKey["']?[=:] ?["']?(?P<name>\w{2,80}+)["']?[,\s]{1,40}+["']?"""
            rf"""ParameterValue["']?[=:] ?{_WORD}"""
        ),
    ),
    (
        'variable "',
        "",
        # Terraform.
        Lazy(
            r'variable "(?P<name>[\w-]{2,80}+)" \{[^{}]{0,500}?'
            rf'\sdefault {{0,20}}+= (?="){_WORD}'
        ),
    ),
    (" '", CREDENTIAL, Lazy(rf"(?:IDENTIFIED BY|identified by) (?='){_WORD}")),
    (
        "password",
        CREDENTIAL,
        # A netrc file.
        Lazy(
            r"(?:machine\s{1,9}+\S{1,200}+|default)\s{1,40}+(?:login\s{1,9}+\S{1,200}+\s{1,40}+"
            rf"password|password(?=\s{{1,9}}+\S{{1,200}}+\s{{1,40}}+login\s))[ \t]{{1,9}}+{_WORD}"
        ),
    ),
    # A key in the place of a user, as in a Sentry DSN or a Git remote.
    ("@", names.WEAK, Lazy(r"://(?P<value>[\w.~-]{16,500}+):?@")),
    ("webhookb2/", CREDENTIAL, Lazy(r"/IncomingWebhook/(?P<value>[\w/-]{20,500}+)")),
)
_NEEDLES = {needle for needle, _, _ in _PLACES}

# A private key in a program, as one literal for each line.
_KEY_LINES = Lazy(
    r"""PRIVATE KEY-----(?:\\n)?["']((?:[\s+,]{1,80}+b?["'][A-Za-z0-9+/=]++(?:\\n)?["'])++)"""
)
_KEY_LINE = Lazy(r"""(?<=["'])[A-Za-z0-9+/=]++(?=(?:\\n)?["'][\s+,]|(?:\\n)?["']\Z)""")

# PostgreSQL's error gives a whole row, with no names of columns.
_FAILING_ROW = Lazy(r"Failing row contains \(([^\n]*)\)\.")
_CELL = Lazy(r"([0-9a-f]{8}-[0-9a-f-]{27})|[^\s,]++")  # A UUID there is an id.


def in_commands(text: str, scanner: Scanner) -> Iterator[Found]:
    for lines in _KEY_LINES.re.finditer(text):
        for line in _KEY_LINE.re.finditer(text, *lines.span(1)):
            yield Found(*line.span(), line[0], CREDENTIAL)
    for row in _FAILING_ROW.re.finditer(text):
        for cell in _CELL.re.finditer(text, *row.span(1)):
            if not cell[1] and scanner.verdict(names.WEAK, cell[0]):
                yield Found(*cell.span(), cell[0], CREDENTIAL)
    present = {needle: at for needle in _NEEDLES if (at := _offsets(needle, text))}
    # An expression that is listed under two needles runs once.
    near: dict[tuple[Lazy[str], str], list[int]] = {}
    for needle, fixed, place in _PLACES if present else ():
        if needle in present:
            near.setdefault((place, fixed), []).extend(present[needle])
    for (place, fixed), offsets in near.items():
        for stretch in _stretches_near(offsets):
            for found in place.re.finditer(text, *stretch):
                value = found["value"]
                label = scanner.verdict(fixed or scanner.rules.label(found["name"]), value)
                if label and not is_template(value):
                    yield Found(*found.span("value"), value, label)


def _offsets(needle: str, text: str) -> list[int]:
    offsets, at = [], -1
    while (at := text.find(needle, at + 1)) >= 0:
        offsets.append(at)
    return offsets


def _stretches_near(offsets: list[int]) -> list[list[int]]:
    """Few of the expressions begin with a literal, so they are slow to run over a long text."""
    stretches: list[list[int]] = []
    for at in sorted(offsets):
        if stretches and at - _REACH <= stretches[-1][1]:
            stretches[-1][1] = at + _REACH
        else:
            stretches.append([max(at - _REACH, 0), at + _REACH])
    return stretches
