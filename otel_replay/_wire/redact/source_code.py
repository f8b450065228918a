"""Tell source code from settings and logs, so that only a program's literals are redacted.

It goes by the line alone. The same line must read alike in a file, a diff and a prompt.
"""

from __future__ import annotations

import keyword
import re
from typing import TYPE_CHECKING

from otel_replay._core.text import words
from otel_replay._wire.redact import looks
from otel_replay._wire.redact.edits import Lazy

if TYPE_CHECKING:
    from otel_replay._wire.redact.assignments import Found

_LINE = 200
_NAME = Lazy(r"[-~*&!$:]{0,2}+[A-Za-z_]\w{0,80}+(?:(?:\??\.|->|::)[A-Za-z_]\w{0,80}+){0,8}+")
# No value at all: an operator, a list, a continued line or a small number.
_SYNTAX = Lazy(
    r"\[(?!REDACTED|[A-Z]++-[is]?\d)|\\\r?\n|[-+*/|#=>~]++\s|-?\d{1,3}+(?=[\s,;:)\]}]|\Z)"
)
_CALLED = Lazy(
    r"!?[(\[](?!\d++[A-Za-z!@#$])(?:[^\s)\]]{0,200}+(?: |[)\]](?!\w))|\r?\n|\\n|[^\s,]{1,200}+,)"
)
_ENDS_NAME = Lazy(r"[\s,;:)\]}]|\\n|\Z")
_OPERATOR_NEXT = Lazy(r" ?[|=] | (?:if|or|and|[-+*/%&^]|\?\??|\|\||&&|[=!]==?) |;\s*?\n")
_ARGUMENT_ENDS = Lazy(r",|\s*+[)}]")
# Tools that show a file put a line's number, or a diff's sign, before it.
_INDENTED = Lazy(r"(?:\s*+\d++[:|→]?|[-+>])?(?:\t|  )")
_STATEMENT = Lazy(r"\b(?:if|elif|while|for|lambda|case|def|class|except|with|return|assert)\b")
_TARGET = Lazy(r"(?:\b(?:self|this|cls)\.\w*+|\b(?:const|let|var|val|final|String|mut) |\w, |; )\Z")
_APOSTROPHE = Lazy(r"(?<=\w\w)'(?=[a-z]{1,2}\b)|\\.")
_WHOLE_STRING = Lazy(r""""[^"]*+"|'[^']*+'""")
_BETWEEN_STRINGS = Lazy(r"[ \t]*+(?:[\r\n]|\Z)|[\s,)\]}:;]|[+%] ?[\w(]|\.\w++\(|\"\"|''")
_USED = Lazy(r"[(\[_]|\.[A-Za-z_]\w*+[(.\[]| ?=[^=]| \| [A-Z]")
_DECLARED = Lazy(r"(?:\w[._\[]|-> |\b(?:def|class|import|from|as|in|return|not|if)\s)\Z")
_CODE_WORDS = words("""
    arg args argv auth bool buffer cfg cls conf config cookie cookies cred credential credentials
    creds ctx data default dict entry env environ field form hash hashed header headers input item
    jar key kwargs list mapping new obj object old options opts param params pass passphrase passwd
    password pw pwd raw req request result secret secrets self settings str string text this token
    user val value values
""")


def is_expression(text: str, named: re.Match[str], at: int) -> bool:
    """Whether what stands unquoted after a secret's name is code that yields the value."""
    if _SYNTAX.re.match(text, at):
        return (
            named[4] != "="
            or text[at - 1] == " "
            or not text[at].isdigit()
            or _is_in_call(text, at)
        )
    name = _NAME.re.match(text, at)
    if not name or named[1]:
        return False
    end, parts = name.end(), looks.chunks(name[0])
    speaks_of_code = not _CODE_WORDS.isdisjoint(map(str.lower, parts))
    if _CALLED.re.match(text, end):
        return speaks_of_code or not looks.looks_secret(name[0].replace(".", "_"))
    if not _ENDS_NAME.re.match(text, end) or not _is_made_of_words(name[0], parts):
        return False
    if keyword.iskeyword(name[0]) or name[0] == "new" or name[0].startswith(("self.", "this.")):
        return True
    line, sign = _line_before(text, named.start()), named[4] or ""
    if named[3]:
        return True
    if _open_quote(line):
        return False
    indented = bool(_INDENTED.re.match(line))
    if _is_in_call(text, at) or (indented and _ARGUMENT_ENDS.re.match(text, end)):
        return True
    if sign == ":":
        is_type = speaks_of_code and ("." in name[0] or name[0][0].isupper()) and indented
        return (
            is_type
            or bool(_STATEMENT.re.search(line) and indented)
            or text.startswith((" =", " |"), end)
        )
    if sign == "=" and text[at - 1] != " ":
        return speaks_of_code and (
            "." in name[0] or name[0][0] in "$:" or text.startswith(",", end)
        )
    in_statement = indented or _TARGET.re.search(line) or _OPERATOR_NEXT.re.match(text, end)
    return bool(in_statement) or speaks_of_code or not name[0].isalpha() or len(name[0]) < 6


def within_brackets(text: str, name: int, found: Found) -> Found:
    """An unquoted value ends where the call or the list that it stands in does."""
    closer = re.search(r"[)\]}](?=[.,;:)\]}])", found.value)
    if not closer or any(map(found.value.__contains__, "([{")) or not _is_in_call(text, name):
        return found
    return found._replace(end=found.start + closer.start(), value=found.value[: closer.start()])


def closes_string(text: str, name: int, quote: re.Match[str]) -> bool:
    """Whether the quote after a name ends the string that the name is in: input("Password: ")."""
    line = _line_before(text, name) + text[name : quote.start(1)]
    if quote[1]:
        return False
    return _open_quote(line) == quote[2] and bool(_BETWEEN_STRINGS.re.match(text, quote.end()))


def is_name_at(text: str, start: int, end: int) -> bool:
    """Whether a known secret that is a plain word stands here as a name in a program."""
    value = text[start:end]
    if not value.isidentifier() or not _is_made_of_words(value, looks.chunks(value)):
        return False
    if text.startswith(",\n", end) and _line_before(text, start).isspace():
        return True
    return bool(_USED.re.match(text, end) or _DECLARED.re.search(text, max(start - 8, 0), start))


def _is_made_of_words(name: str, parts: list[str]) -> bool:
    """Variables have few digits, where "hunter2" and "abc123" are passwords."""
    numbers = [part for part in parts if part.isdigit()]
    if not numbers:
        return not looks.looks_secret(name) or "_" in name or "." in name
    if parts[-1] in ("Key", "key") and sum(map(looks.is_word, parts)) > 1:
        return True  # Ed25519PrivateKey
    known = len(parts[0]) <= 2 or not _CODE_WORDS.isdisjoint(map(str.lower, parts))
    small = len(numbers) == 1 and (len(numbers[0]) == 1 or numbers[0] in ("32", "64"))
    return known and small and not looks.looks_secret(name)


def _line_before(text: str, at: int) -> str:
    return text[max(at - _LINE, 0) : at].rpartition("\n")[2].rpartition("\\n")[2]


def _open_quote(line: str) -> str:
    """The quote of the string that the line ends in, if it does."""
    outside = _WHOLE_STRING.re.sub("", _APOSTROPHE.re.sub("", line))
    return next((character for character in outside if character in "\"'"), "")


def _is_in_call(text: str, at: int) -> bool:
    line = _line_before(text, at)
    return sum(map(line.count, "([{")) > sum(map(line.count, ")]}"))
