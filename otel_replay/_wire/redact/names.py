"""Which names of fields, headers and query parameters hold credentials."""

from collections.abc import Mapping
from functools import lru_cache

from otel_replay._wire.redact.edits import Lazy

_NOT_IN_NAME = Lazy(r"[\W_]+")
_OAUTH_CODE = Lazy(r"[\w.%/~-]{20}|(?:\[|%5B)REDACTED")
_WORD_START = Lazy(r"(?<![^\W_])[^\W_]|(?<=[a-z0-9])[A-Z]")

# Names are compared without case and separators, by their ending: DB_PASSWORD, dbPassword.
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
_IN_QUERY = frozenset(
    {"key", "sig", "signature", "xamzsignature", "xgoogsignature", "oauthsignature", "pass"}
    | {"appid", "hmac", "sessionid", "jsessionid"}
)


_SCHEMA_TYPES = ("string", "integer", "number", "boolean", "object", "array", "null")
_SCHEMA_KEYS = frozenset({"anyOf", "oneOf", "allOf", "$ref", "enum"})
NAME_KEYS = ("name", "key", "Name", "Key")
VALUE_KEYS = ("value", "Value")


@lru_cache(maxsize=2048)
def squeezed(name: str) -> str:
    return _NOT_IN_NAME.re.sub("", name).lower()


def is_credential(name: str) -> bool:
    name = name.rstrip("0123456789")
    return name in _EXACT or (name.endswith(_ENDINGS) and not name.endswith(_ORDINARY))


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
