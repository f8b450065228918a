"""Whether a value looks like a secret, for names that do not settle it: `token`, `key`, `auth`."""

from otel_replay._core.text import words
from otel_replay._wire.redact.edits import Lazy

_SHORTEST_RANDOM, _SHORTEST_NUMBER, _LONGEST_WORD = 8, 20, 24
_ENOUGH = 512

_ACRONYMS = words("http https html xml sql jwt ssh ssl tls pdf csv")
_PART = Lazy(r"[A-Za-z0-9]++")
_CHUNK = Lazy(r"[A-Z]?[a-z]++|[A-Z]+(?![a-z])|\d++")
_UNSPEAKABLE = Lazy(r"[^aeiouy]{6}|q[^ul]|[jvwx][bfgjkqvxz]|[bcfgkpz][jqxz]")
_NOT_VOWELS = str.maketrans("", "", "aeiouy")
_LETTER_MEETS_DIGIT = Lazy(r"(?<=\d)\D|(?<=\D)\d")
_ORDINARY = Lazy(
    r"""(?x)
      .*://.*                                       # a URL, which has rules of its own
    | [\w.+-]++@[\w-]++\.[\w.]++                    # an email address
    | .*\.[a-z][a-z0-9]{1,6}                        # a file, a host or a dotted name
    | \d{4}-?\d\d-?\d\d[T_-][\d:.+Z-]{4,22}+       # a time
    | 0x[0-9a-fA-F]{40}                             # an address on a blockchain
    | (?:~|\.{0,2}/|[A-Z]:\\)?(?:[a-z_.-]{3,30}+[/\\]|[a-z_-]{2,30}+[:\#|]|[A-Z_]{3,30}+\#).*
    """
)
_UUID = Lazy(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_GROUPS = Lazy(r"[A-Za-z0-9]{4,7}+(?:-[A-Za-z0-9]{4,7}+){2,}+")
_SEED_PHRASE = Lazy(r"(?:(?!(?:the|and|for|with|are|was) )[a-z]{3,8}+ ){11,23}+[a-z]{3,8}")
_WITH_SYMBOLS = Lazy(r"(?=.*[A-Za-z])(?=.*\d)(?=.*[!@#$%^&*?])[^\s<>{}]{8,}")
_CHOSEN = Lazy(r"(?=.*[A-Za-z]{3})(?=.*[\d!@#$%^&*?])\S{7,}")


def looks_secret(value: str) -> bool:
    """Whether most of it is random, and it has none of the forms that ordinary data has."""
    value = value.strip()
    if _SEED_PHRASE.re.fullmatch(value):
        return True
    start = value[:_ENOUGH]
    if len(value) < _SHORTEST_RANDOM or " " in start or not start.isascii():
        return False
    if _ORDINARY.re.fullmatch(start):
        return False
    if _UUID.re.search(start) or _WITH_SYMBOLS.re.fullmatch(start):
        return True
    parts = _PART.re.findall(start)
    if _GROUPS.re.fullmatch(start) and not any(map(is_word, parts)):
        parts = ["".join(parts)]
    pieces = chunks(start)
    # Base64 has separators of its own, and changes its case every few characters.
    if len(pieces) >= 9 and sum(map(len, pieces)) <= 2.6 * len(pieces) and _is_mixed(start):
        return True
    random = sum(len(part) for part in parts if _is_random(part))
    return random > 0 and random >= 0.4 * sum(map(len, parts))


def looks_like_password(value: str) -> bool:
    """People choose passwords, so a word with a digit or a symbol is enough."""
    return looks_secret(value) or (
        bool(_CHOSEN.re.fullmatch(value[:_ENOUGH])) and "://" not in value and "_" not in value
    )


def is_word(letters: str) -> bool:
    lower = letters.lower()
    vowels = len(lower) - len(lower.translate(_NOT_VOWELS))
    return lower in _ACRONYMS or (
        lower.isalpha()
        and 3 <= len(lower) <= _LONGEST_WORD
        and vowels * 5 >= len(lower) - 4
        and vowels > 0
        and not _UNSPEAKABLE.re.search(lower)
    )


def chunks(name: str) -> list[str]:
    """The words and numbers of a name in any case style."""
    return _CHUNK.re.findall(name)


def _is_mixed(text: str) -> bool:
    return not (text.islower() or text.isupper()) and any(map(str.isalpha, text))


def _is_random(part: str) -> bool:
    if len(part) < _SHORTEST_RANDOM:
        return False
    if part.isdigit():
        return len(part) >= _SHORTEST_NUMBER
    if len(_LETTER_MEETS_DIGIT.re.findall(part)) >= 3:
        return True
    odd = [chunk for chunk in chunks(part) if not is_word(chunk)]
    # One number is a count, a year or a serial.
    number = max((len(chunk) for chunk in odd if chunk.isdigit()), default=0)
    return sum(map(len, odd)) - number >= 0.4 * len(part)
