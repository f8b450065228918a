"""Named values in free text: password=…, 'token': '…', <secret>…</secret>, ?key=…."""

from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote_plus

from otel_replay._core.text import words
from otel_replay._wire.redact import names
from otel_replay._wire.redact.edits import Lazy, unescaped
from otel_replay._wire.redact.ledger import CREDENTIAL, INSIDE, PLACEHOLDER
from otel_replay._wire.redact.rules import Rules


class Found(NamedTuple):
    start: int
    end: int
    value: str
    label: str
    doubtful: bool = False


_NAMED = Lazy(
    r"""(?<![\w-])(?:(--[\w-]{2,80}+) (?=[^\s=-])"""
    r"""|((?:(?:[Aa][Pp][Ii]|[Ss]ecret|[Aa]ccess) (?=[Kk]ey))?[\w-]{2,80}+)"""
    r"""(\\{0,64}+["']|)(?:\]|\*\*)?[ \t]{0,8}+"""
    r"""(=>|:=|=(?!=)|:(?!:)|(?<=["']),|>|(?<= )is:?(?= )|(?<=(?i:password) )(?=')"""
    # pydantic names a field on one line, and quotes what it refused on the next.
    r"""|(?:\n|\\n)  [^\n]{1,200}? \[type=\w{1,40}+, input_value=(?=\\*+["']))"""
    r"""(?:(?<=:)\*\*(?= ))?[ \t]{0,8}+)"""
)
_OPENING = Lazy(
    r"""(?:\w{1,20}\(|\[(?=\\*+["']))?[bru]?(?:"{2}(?=")|'{2}(?='))?(\\{0,64}+)(["'`])"""
)
_QUOTE_OR_BREAK = Lazy(r"""(?<!\\)(\\*+)(["'`\n])""")
_SCHEME = Lazy(r"(?i)(?:bearer|basic|token|digest|negotiate|api-?key|key|bot) ++(?=\S)")
_BARE = Lazy(r"""(?:[^\s"'<&;,\\]|[&;,](?![\w.%-]{1,40}+=|\s)|\\(?![nrt"'\\])|['<](?=\w))++""")
_IN_QUERY = Lazy(r"""[^\s"<>&#\\]++""")
_COOKIES = Lazy(r"""[\w.-]{1,100}+=[^\r\n"'\\]++""")
_ELEMENT = Lazy(r"\s*+(?:<!\[CDATA\[((?:[^\]<]|\](?!\]>)|<(?!!))*+)|([^<]++)(?=</))")
_ENDS_IN_PLACEHOLDER = Lazy(rf"\[(?:{INSIDE})$")
_VALUE_NEXT = Lazy(r"""\\*+["'][,\s]{1,40}+\\*+["']?[Vv]alue\\*+["']?\s?[:=]\s?""")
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


def assignments(text: str, rules: Rules) -> Iterator[Found]:
    done = 0
    for named in _NAMED.re.finditer(text):
        name, quote, sign = named[1] or named[2], named[3], named[4] or "="
        start, at = named.span()
        if start < done:
            continue
        before = text[max(start - 1, 0) : start]
        label = rules.label(name)
        found = None
        if sign == "=" and before in ("?", "&") and not quote:
            found = _parameter(text, at, name, label)
        elif label is None:
            continue
        elif quote and (value := _VALUE_NEXT.re.match(text, named.end(2))):
            found = _quoted(text, value.end(), label)
        elif sign == ">":
            found = _element(text, at, label) if _opens_element(text, start) else None
        elif sign == ",":
            opens_pair = text[max(start - 3, 0) : start].rstrip("b'\"").endswith("(")
            if opens_pair or (name.startswith("--") and "'-" not in text[at : at + 2]):
                found = _quoted(text, at, label)
        elif quote and sign.startswith("is"):
            continue
        elif _OPENING.re.match(text, at):
            found = _quoted(text, at, label)
        elif name.lower().endswith("cookie") and (line := _COOKIES.re.match(text, at)):
            done = line.end()
            yield from _cookies(line[0], at, first_only=name.lower().startswith("set"))
        elif name != "PWD" or not text.startswith("/", at):
            found = _bare(text, at, name, label, sign)
        if found and found.start < found.end:
            done = found.end
            yield found


def without_scheme(value: str) -> str:
    scheme = _SCHEME.re.match(value)
    return value[scheme.end() :] if scheme else value


def _cookies(line: str, at: int, first_only: bool) -> Iterator[Found]:
    for cookie in COOKIE.re.finditer(line):
        yield Found(at + cookie.start(1), at + cookie.end(1), cookie[1], CREDENTIAL, True)
        if first_only:
            return


def _parameter(text: str, at: int, name: str, label: str | None) -> Found | None:
    short = names.squeezed(name)
    is_secret = label or names.is_query_credential(short, text[at : at + 20])
    if not is_secret or not (value := _IN_QUERY.re.match(text, at)):
        return None
    raw = _trimmed(value[0], "'),")
    return Found(at, at + len(raw), unquote_plus(raw), label or CREDENTIAL, "pass" not in short)


def _opens_element(text: str, start: int) -> bool:
    prefix, bracket = text[max(start - 20, 0) : start].rpartition("<")[:0:-1]
    return bool(bracket) and (not prefix or (prefix.endswith(":") and prefix[:-1].isalnum()))


def _element(text: str, at: int, label: str) -> Found | None:
    element = _ELEMENT.re.match(text, at)
    if not element or not element.lastindex:
        return None
    start, value = element.start(element.lastindex), element[element.lastindex].rstrip()
    return Found(start, start + len(value), value, label)


def _quoted(text: str, at: int, label: str) -> Found | None:
    opening = _OPENING.re.match(text, at)
    if not opening:
        return None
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


def _bare(text: str, at: int, name: str, label: str, sign: str) -> Found | None:
    scheme = _SCHEME.re.match(text, at) if "auth" in name.lower() else None
    at = scheme.end() if scheme else at
    if text.startswith(("{", "(", "<", "${"), at) or not (bare := _BARE.re.match(text, at)):
        return None
    value = _trimmed(bare[0], ".,;:)]}>")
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
