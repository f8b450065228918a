"""Which names of fields, headers and query parameters hold credentials."""

from collections.abc import Mapping
from functools import lru_cache

from otel_replay._core.text import words
from otel_replay._wire.redact.edits import Lazy
from otel_replay._wire.redact.ledger import CREDENTIAL
from otel_replay._wire.redact.looks import chunks

_NOT_IN_NAME = Lazy(r"[\W_]+")
_OAUTH_CODE = Lazy(r"[\w.%/~-]{20}|(?:\[|%5B)REDACTED")
_WORD_START = Lazy(r"(?<![^\W_])[^\W_]|(?<=[a-z0-9])[A-Z]")

WEAK, WEAK_PASSWORD = "weak", "weak password"
"""The labels of names whose values go only if they look like a secret, or like a password."""

# Names are compared without case and separators. A strong one counts as an ending: DB_PASSWORD.
_KEYS = "api access secret private signing encryption master subscription servicerole"
_TOKENS = "access refresh auth api bearer session security secret private bot oauth"
_PASSES = "db smtp user mail admin root ftp ssh redis mysql pg proxy"
STRONG = (
    *("password", "passwords", "passwd", "passphrase", "passcode", "pwd", "passwordhash"),
    *("passworddigest", "passwordconfirmation", "passwordconfirm", "secret", "secrets"),
    *("secretstring", "secretvalue", "secretkeybase", "authorization", "credential"),
    *("credentials", "accesstokens", "apitokens", "apikeys", "accesskeyid", "cookie", "cookies"),
    *("jwt", "clientassertion", "codeverifier", "basicauth", "seedphrase"),
    *("recoverycode", "recoverycodes", "recoveryphrase", "backupcode", "backupcodes"),
    *(kind + "key" for kind in _KEYS.split()),
    *(kind + "token" for kind in _TOKENS.split()),
    *(kind + "pass" for kind in _PASSES.split()),
)
# A weak word counts anywhere in a name. keywords.py must find each of them.
_WEAK = Lazy(
    r"(?:key(?!word|board|error)|token(?!iz|s.)|auth(?!or(?!iz))|pass(?!ed|es|ag|en|iv|ing|port)|seed"
    r"|secret|credential|pwd|jwt|bearer|mnemonic)(?:\.?[\w-]){0,40}+\Z"
)
_PASSWORD = Lazy(r"(?:pass(?:word)?|auth)\Z|password(?:old|new|plain|prod|dev|test|staging)")
# These are random too, but open nothing, and a change in one must show.
_PUBLIC_TOKENS = (
    "page next continuation pagination paging sync cursor resume resumption progress idempotency "
    "clientrequest cancellation skip delta"
)
_PUBLIC_KEYS = (
    "idempotency cache partition sort primary foreign row object s3 public pub publishable dedup "
    "dedupe deduplication shard start evaluated next occurrence"
)
_ORDINARY = (
    *(kind + "token" for kind in _PUBLIC_TOKENS.split()),
    *(kind + key for kind in _PUBLIC_KEYS.split() for key in ("key", "keys")),
    *("allowcredentials", "oldpwd"),
)
_ABOUT = words("id ids uuid name names arn url uri path file type version fingerprint at")
# Beside a credential, a number or a date under such a word describes it.
_DESCRIBING = words("""
    expires expire expiry expiration exp iat nbf ttl lifetime duration age timeout interval at in on
    time timestamp date created updated issued modified rotated valid seconds secs ms minutes hours
    days port id version count limit max min size length bits quota remaining retries year
""")
_SHORT_SECRETS = words("pin otp totp code cvv cvc")
_NAME_OF_PAIR = Lazy(r"(\w{1,40}?)_?(?:[Kk]ey|[Nn]ame)\Z")
_VALUE_OF_PAIR = Lazy(r"(\w{1,40}?)_?[Vv]alue\Z")
_IN_QUERY = frozenset(
    {"sig", "signature", "xamzsignature", "xgoogsignature", "oauthsignature"}
    | {"appid", "hmac", "sessionid", "jsessionid"}
)

_SCHEMA_TYPES = ("string", "integer", "number", "boolean", "object", "array", "null")
_SCHEMA_KEYS = frozenset({"anyOf", "oneOf", "allOf", "$ref", "enum"})
NAME_KEYS = ("name", "key", "Name", "Key")
VALUE_KEYS = ("value", "Value")


@lru_cache(maxsize=2048)
def squeezed(name: str) -> str:
    return _NOT_IN_NAME.re.sub("", name).lower()


def label(name: str) -> str | None:
    short = squeezed(name).rstrip("0123456789")
    if short.endswith(_ORDINARY) or name.count(" ") >= 4:
        return None
    if short.endswith(STRONG):
        return CREDENTIAL
    if short.endswith("pw") and endings(name)[-1:] == ("pw",):
        return WEAK_PASSWORD
    if not _WEAK.re.search(name.lower()) or not _ABOUT.isdisjoint(endings(name)[-1:]):
        return None
    return WEAK_PASSWORD if _PASSWORD.re.search(short) else WEAK


def is_strong(label: str | None) -> bool:
    return label not in (None, WEAK, WEAK_PASSWORD)


def stronger(own: str | None, above: str | None) -> str | None:
    """The label of a value that has a name of its own, and stands in a container with another."""
    return above if is_strong(above) and not is_strong(own) else own or above


def inherited(above: str | None, key: str) -> str | None:
    """A weak name covers a list's items, and those fields that do not say what else they hold."""
    if above is None or is_strong(above) or not key:
        return above
    return None if _ABOUT.intersection(endings(key)[-1:]) else WEAK


def is_ordinary_number(key: str, text: str) -> bool:
    """Whether a number or a date in a field of `credentials` or the like is no secret itself."""
    parts = [part.lower() for part in chunks(key)]
    if not parts or not _SHORT_SECRETS.isdisjoint(parts[-1:]):
        return False
    # A long whole number under an unknown name may be a PIN: {"passwords": {"ada": 482913}}.
    return len(text) < 4 or not text.isdigit() or not _DESCRIBING.isdisjoint(parts)


@lru_cache(maxsize=2048)
def pair_named_by(key: str) -> str | None:
    """What `ParameterKey` shares with `ParameterValue`, whose name it holds."""
    found = _NAME_OF_PAIR.re.match(key)
    return found[1] if found else None


def pair_filled_by(key: str) -> str | None:
    found = _VALUE_OF_PAIR.re.match(key) if key.endswith("alue") else None
    return found[1] if found else None


def is_query_credential(name: str, start: str) -> bool:
    # An OAuth code is long; a country's or a product's is not.
    return name in _IN_QUERY or (name == "code" and bool(_OAUTH_CODE.re.match(start)))


def is_schema(value: Mapping[str, object]) -> bool:
    """Whether this describes a field, as a tool's parameters do, instead of filling it."""
    if "value" in value:
        return False
    kind = value.get("type")
    return (
        isinstance(kind, list)
        or (isinstance(kind, str) and kind.lower() in _SCHEMA_TYPES)
        or not _SCHEMA_KEYS.isdisjoint(value)
        or value.keys() <= {"title", "description"}
    )


def is_name_list(key: str, second: object) -> bool:
    """Whether a list of two under `key` is two names, such as ["password", "email"]."""
    return key in ("required", "enum") or (
        isinstance(second, str) and second.replace("_", "").isalpha()
    )


def endings(name: str) -> tuple[str, ...]:
    """The name from each of its words on: "customerSSN" ends in "ssn", "classname" does not."""
    return tuple(squeezed(name[word.start() :]) for word in _WORD_START.re.finditer(name))
