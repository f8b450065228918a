"""Named values in free text: password=…, 'token': '…', <secret>…</secret>, ?key=…."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote_plus

from otel_replay._core.text import words
from otel_replay._wire.redact import names, source_code
from otel_replay._wire.redact.edits import Lazy, unescaped
from otel_replay._wire.redact.ledger import CREDENTIAL, INSIDE, PLACEHOLDER

if TYPE_CHECKING:
    from otel_replay._wire.redact.scanner import Scanner


class Found(NamedTuple):
    start: int
    end: int
    value: str
    label: str
    doubtful: bool = False


_NAMED = Lazy(
    # A row of plain words is passed over in one step, which makes prose several times faster.
    r"""(?<![\w-])(?:(?:\w[\w-]*+[.,]? (?!is|[Kk]ey)(?=\w))++"""
    r"""|(--[\w-]{2,80}+) (?=[^\s=-])"""
    r"""|((?:(?:[Aa][Pp][Ii]|[Ss]ecret|[Aa]ccess) (?=[Kk]ey))?[\w-]{2,80}+)"""
    r"""(\\{0,64}+["']|)(?:\]|\*\*)?[ \t]{0,8}+"""
    r"""(=>|:=|=(?!=)|:(?!:)|(?<=["']),|>|(?<= )is:?(?= )|(?<=(?i:password) )(?=')"""
    # pydantic names a field on one line, and quotes what it refused on the next.
    r"""|(?:\n|\\n)  [^\n]{1,200}? \[type=\w{1,40}+, input_value=(?=\\*+["']))"""
    r"""(?:(?<=:)\*\*(?= ))?[ \t]{0,8}+)"""
)
_OPENING = Lazy(
    r"""(?:(?:Secret\w{0,9}|str|bytes|String|Some)\(|\[(?=\\*+["']))?(?i:[bruf]{0,2})"""
    r"""(?:"{2}(?=")|'{2}(?='))?(\\{0,64}+)(["'`])"""
)
# What stands between a name and its value in `api_key: str = "…"` and in a YAML block.
_LEAD_IN = Lazy(
    r"""[A-Za-z&][\w.\[\]|,]{0,60}+(?: [\w.\[\]|,]{1,30}+){0,4}+ ?= ?(?:Field\((?:default=)?)?"""
    r"""(?=[\w(]{0,12}+\\*+["'`])|[|>][+-]?\r?\n {1,40}+"""
)
# Formatters put a long literal on a line of its own, in brackets.
_WRAPPED = Lazy(r"""\(\r?\n[ \t]{1,40}+(?=[bru]?["'])""")
_QUOTE_OR_BREAK = Lazy(r"""(?<!\\)(\\*+)(["'`\n])""")
_SCHEME = Lazy(r"(?i)(?:bearer|basic|token|digest|negotiate|api-?key|key|bot) ++(?=\S)")
_BARE = Lazy(r"""(?:[^\s"'<&;,\\]|[&;,](?![\w.%-]{1,40}+=|\s)|\\(?![nrt"'\\])|['<](?=\w))++""")
_IN_QUERY = Lazy(r"""[^\s"<>&#\\]++""")
COOKIES = Lazy(r"""[\w.-]{1,100}+=[^\r\n"'\\]++""")
_ELEMENT = Lazy(r"\s*+(?:<!\[CDATA\[((?:[^\]<]|\](?!\]>)|<(?!!))*+)|([^<]++)(?=</))")
_ENDS_IN_PLACEHOLDER = Lazy(rf"\[(?:{INSIDE})$")
VALUE_NEXT = Lazy(r"""\\*+["'][,\s]{1,40}+\\*+["']?[Vv]alue\\*+["']?\s?[:=]\s?""")
COOKIE = Lazy(r"(?:^|;)\s*+(?:[^=;]*+=)?+([^;]++)")
_NOT_VALUES = words("""
    none null nil true false undefined str string int bytes optional required must is should
    cannot can not no the a an your invalid missing expired incorrect too please
""")
# How a description begins: "password: password to use", "api_key: key for the service".
_DESCRIPTION = Lazy(
    r"(?i)(?:(?:pass(?:word|phrase)|key|token|secret|credentials?|cookies?|headers?|value|field)"
    r" (?:to|for|of|in|from|that|which|with|used|is|if)|(?:used|whether|if|this|either) \w++) "
)
# "Forgot password: click the link".
_SENTENCE = Lazy(
    r"(?i)[a-z]{2,12}+ (?:the|an?|your|my|our|their|this|that|it|here|to|of|is|are|be|not|at)\b"
    r"|(?:click|enter|use|see|go|reset|contact|ask|check|choose|type|follow|at|we|you|it"
    r"|expected|needs|got|user|optional) [a-z]"
)
# A value that stands for another: %s, $PASSWORD, {password}, <your key>, and a scheme alone.
_TEMPLATE = Lazy(
    r"%(?:\(\w++\))?[sr]|%\w++%|\$[A-Z_]{3,}+|\$?\{\{?[\w .\[\]|:-]*+\}\}?|<[A-Za-z _-]++>"
    r"|(?i:bearer|basic|token) (?:%s|\$?\{[\w.]*+\}|\$[A-Z_]++)?|\s*+|[?*.]++"
)


def assignments(text: str, scanner: Scanner) -> Iterator[Found]:
    done = tried = 0
    for named in names_in(text):
        name, sign, start = named[1] or named[2], named[4] or "=", named.start()
        if start < done:
            continue
        label = scanner.rules.label(name)
        # What was no secret under one weak name is not read again for the next.
        if start < tried and label and not names.is_strong(label):
            continue
        if sign == "=" and not named[3] and text.endswith(("?", "&", "&amp;"), 0, start):
            found = parameter(text, named.end(), name, label)
        elif label is None:
            continue
        elif name.lower().endswith("cookie") and (line := _cookie_line(text, named)):
            done = line.end()
            yield from cookies(line[0], line.start(), first_only=name.lower().startswith("set"))
            continue
        else:
            found = _value(text, named, label)
        if not found or found.start >= found.end:
            continue
        tried = found.end
        label = scanner.verdict(found.label, found.value)
        if label and not is_template(found.value):
            done = found.end
            yield found._replace(label=label)


def names_in(text: str) -> Iterator[re.Match[str]]:
    """Each name that has a sign after it. Its groups are option, name, closing quote and sign."""
    return (named for named in _NAMED.re.finditer(text) if named.lastindex)


def is_template(value: str) -> bool:
    return bool(_TEMPLATE.re.fullmatch(value))


def _cookie_line(text: str, named: re.Match[str]) -> re.Match[str] | None:
    is_header = named[4] == ":" and not named[3]
    return COOKIES.re.match(text, named.end()) if is_header else None


def _value(text: str, named: re.Match[str], label: str) -> Found | None:
    name, quote, sign = named[1] or named[2], named[3], named[4] or "="
    start, at = named.span()
    if quote and (value := VALUE_NEXT.re.match(text, named.end(2))):
        return _literal(text, start, value.end(), label)
    if sign == ">":
        return element(text, start, at, label)
    if sign == ",":
        return _literal(text, start, at, label) if is_pair(text, named) else None
    if quote and sign.startswith("is"):
        return None
    if sign == ":" and not quote and (lead_in := _LEAD_IN.re.match(text, at)):
        at = lead_in.end()
    elif wrapped := _WRAPPED.re.match(text, at):
        at = wrapped.end()
    if _OPENING.re.match(text, at):
        return _literal(text, start, at, label)
    if (name == "PWD" and text.startswith("/", at)) or source_code.is_expression(text, named, at):
        return None
    if sign == ":" and _SENTENCE.re.match(text, at):
        return None
    found = bare(text, at, name, label, sign)
    return found and source_code.within_brackets(text, start, found)


def _literal(text: str, name: int, at: int, label: str) -> Found | None:
    opening = _OPENING.re.match(text, at)
    if not opening or source_code.closes_string(text, name, opening):
        return None
    found = quoted(text, opening, label)
    if "f" in opening[0][-5:].lower() and "{" in found.value:
        return None
    # A backslash at the end of a line continues the literal.
    continued = text.startswith("\\\n", found.end - 1)
    return found._replace(end=found.end - 1, value=found.value[:-1]) if continued else found


def is_pair(text: str, named: re.Match[str]) -> bool:
    """("password", "…"), or a command line as a list."""
    start, at = named.span()
    opens_pair = text[max(start - 3, 0) : start].rstrip("b'\"").endswith("(")
    return opens_pair or (named[0].startswith("--") and "'-" not in text[at : at + 2])


def is_scheme_alone(value: str) -> bool:
    """As in `"Bearer " + token`."""
    return value in ("Bearer ", "Basic ", "Token ")


def without_scheme(value: str) -> str:
    scheme = _SCHEME.re.match(value)
    return value[scheme.end() :] if scheme else value


def cookies(line: str, at: int, first_only: bool) -> Iterator[Found]:
    for cookie in COOKIE.re.finditer(line):
        yield Found(at + cookie.start(1), at + cookie.end(1), cookie[1], CREDENTIAL, True)
        if first_only:
            return


def parameter(text: str, at: int, name: str, label: str | None) -> Found | None:
    short = names.squeezed(name)
    is_secret = label or names.is_query_credential(short, text[at : at + 20])
    if not is_secret or not (value := _IN_QUERY.re.match(text, at)):
        return None
    raw = _trimmed(value[0], "'),")
    return Found(at, at + len(raw), unquote_plus(raw), label or CREDENTIAL, "pass" not in short)


def _opens_element(text: str, start: int) -> bool:
    prefix, bracket = text[max(start - 20, 0) : start].rpartition("<")[:0:-1]
    return bool(bracket) and (not prefix or (prefix.endswith(":") and prefix[:-1].isalnum()))


def element(text: str, name: int, at: int, label: str) -> Found | None:
    content = _ELEMENT.re.match(text, at) if _opens_element(text, name) else None
    if not content or not content.lastindex:
        return None
    start, value = content.start(content.lastindex), content[content.lastindex].rstrip()
    return Found(start, start + len(value), value, label)


def quoted(text: str, opening: re.Match[str], label: str) -> Found:
    depth, start, end = len(opening[1]), opening.end(), len(text)
    for mark in _QUOTE_OR_BREAK.re.finditer(text, start):
        slashes = len(mark[1])
        if mark[2] == "\n":
            end = mark.end(1)
            break
        # Each level of escaping doubles the backslashes and adds one.
        if mark[2] == opening[2] and (slashes % (2 * depth + 2) == depth or slashes < depth):
            end = mark.end(1) - min(depth, slashes)
            break
    value = text[start:end]
    for _ in range((depth + 1).bit_length()):
        value = unescaped(value.replace("\\'", "'"))
    return Found(start, end, value, label)


def bare(text: str, at: int, name: str, label: str, sign: str) -> Found | None:
    scheme = _SCHEME.re.match(text, at) if "auth" in name.lower() else None
    at = scheme.end() if scheme else at
    if text.startswith(("{", "(", "<", "${"), at) or not (word := _BARE.re.match(text, at)):
        return None
    value = _trimmed(word[0], ".,;:)]}>")
    if value.lower() in _NOT_VALUES or value in ("[", "|"):
        return None
    if sign == ":" and not scheme and _DESCRIPTION.re.match(text, at):
        return None
    # "Unexpected token: foo" and "the password is wrong" are sentences.
    in_sentence = "is" in sign or (sign == ":" and name.lower() in ("token", "secret", "auth"))
    if in_sentence and not scheme and label == CREDENTIAL:
        plain = value.replace("-", "").replace("'", "").rstrip("!?*").isalpha() and len(value) < 20
        if plain or len(value) < 4:
            return None
    code = "(" in value or text[at - 2 : at] == "= "
    return Found(at, at + len(value), value, label, code or "pass" not in name.lower())


def _trimmed(value: str, punctuation: str) -> str:
    short = value.rstrip(punctuation)
    if _ENDS_IN_PLACEHOLDER.re.search(short[-24:]) and PLACEHOLDER.re.search(value):
        return value[: len(short) + 1]
    return short
