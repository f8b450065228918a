"""Passwords, signed sessions and CSRF tokens. A replay has only their placeholders.

So, as for a JWT, the tape says what each check found, and gives a placeholder for what was signed
or hashed. Whatever stands under the name `secret` here is redacted.
"""

import base64
import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from otel_replay._boundaries.clients import Client, Use, without
from otel_replay._core.calls import Label
from otel_replay._core.errors import ignoring
from otel_replay._patch.declaration import Integration, Target
from otel_replay._run import at_boundary
from otel_replay._run.owner import caller_outside

_LOGINS = Client("token", "tokens", works_offline=True)
_SESSION = "(session)"

Describe = Callable[[str, tuple[Any, ...], dict[str, Any]], Use | None]


def _use(name: str, given: Any, **how: Any) -> Use:
    return Use(name, given, Label(name, kind="internal"), **how)


def _secrets(values: Any) -> dict[str, Any]:
    texts = [each.decode("latin-1") if type(each) is bytes else each for each in values]
    return {"secret": [each for each in texts if type(each) is str]}


def _checks(name: str, args: tuple[Any, ...], options: dict[str, Any]) -> Use:
    limits = {key: options[key] for key in ("max_age", "salt") if options.get(key) is not None}
    given = _secrets([*args, *without(options, limits).values()][:2]) | limits
    return _use(name, given, store=_unpacked, rebuild=_packed)


def _compares(name: str, args: tuple[Any, ...], options: dict[str, Any]) -> Use | None:
    """Plumbing compares digests too, as in a handshake, and that is no login."""
    frame, flow = caller_outside(sys._getframe(), "otel_replay"), at_boundary()
    is_plumbing = flow is None or flow.run.owner.reader(frame) is None
    return None if is_plumbing else _checks(name, args, options)


def _makes(name: str, given: Any) -> Use:
    def store(made: Any) -> Any:
        return _secrets([made]) | {"bytes": type(made) is bytes}

    def rebuild(stored: Any) -> Any:
        [text] = stored["secret"]
        return text.encode("latin-1") if stored["bytes"] else text

    return _use(name, given, store=store, rebuild=rebuild)


def _hashes(name: str, args: tuple[Any, ...], options: dict[str, Any]) -> Use:
    """A salt is random, and is left out."""
    return _makes(name, _secrets([*args, *without(options, ["salt"]).values()][:1]))


def _signs(name: str, args: tuple[Any, ...], options: dict[str, Any]) -> Use:
    value, *_ = *args, *options.values(), None
    return _makes(name, {"value": _unpacked(value)})


def _unpacked(value: Any) -> Any:
    """Starlette signs a session in base64, where redaction would not see its fields."""
    with ignoring(ValueError, RecursionError):
        if type(value) is bytes and value.startswith(b"ey"):
            session = {_SESSION: json.loads(base64.b64decode(value))}
            return session if _packed(session) == value else value
    return value


def _packed(stored: Any) -> Any:
    is_session = type(stored) is dict and list(stored) == [_SESSION]
    return base64.b64encode(json.dumps(stored[_SESSION]).encode()) if is_session else stored


def _django_session(name: str, session: Any, *args: Any, **kwargs: Any) -> Use:
    """The event is the session's method, and not the statement or command below it.

    Those would hold its key, which is drawn unrecorded, and its data in encoded form.
    """

    def store(data: Any) -> Any:
        return {"data": data, "secret": session.session_key, "modified": session.modified}

    def rebuild(stored: Any) -> Any:
        session._session_key, session.modified = stored["secret"], stored["modified"]
        return stored["data"]

    given = dict(vars(session).get("_session_cache", {})) if name == "save" else None
    return _use(f"session {name}", given, store=store, rebuild=rebuild)


_SIGNERS: dict[str, Describe] = {
    **dict.fromkeys(("Signer.unsign", "TimestampSigner.unsign"), _checks),
    **dict.fromkeys(("Signer.sign", "TimestampSigner.sign"), _signs),
}
_DJANGO = "django>=5,<7"
# Each module, with its versions and its functions.
_LIBRARIES: list[tuple[str, str, dict[str, Describe]]] = [
    ("hmac", "", {"compare_digest": _compares}),
    ("bcrypt", "bcrypt>=4,<6", {"checkpw": _checks, "hashpw": _hashes}),
    (
        "argon2",
        "argon2-cffi>=23,<26",
        {"PasswordHasher.verify": _checks, "PasswordHasher.check_needs_rehash": _checks}
        | {"PasswordHasher.hash": _hashes},
    ),
    ("pwdlib", "pwdlib>=0.2,<1", {"PasswordHash.verify": _checks, "PasswordHash.hash": _hashes}),
    (
        "passlib.context",
        "passlib>=1.7,<2",
        {"CryptContext.verify": _checks, "CryptContext.hash": _hashes},
    ),
    (
        "werkzeug.security",
        "werkzeug>=3,<4",
        {"check_password_hash": _checks, "generate_password_hash": _hashes},
    ),
    (
        "itsdangerous",
        "itsdangerous>=2,<3",
        _SIGNERS
        | {"Serializer.loads": _checks, "TimedSerializer.loads": _checks}
        | {"Serializer.dumps": _signs},
    ),
    (
        "django.core.signing",
        _DJANGO,
        _SIGNERS | {"Signer.unsign_object": _checks, "Signer.sign_object": _signs},
    ),
    (
        "django.contrib.auth.hashers",
        _DJANGO,
        {"verify_password": _checks, "make_password": _hashes},
    ),
    (
        "django.contrib.auth.base_user",
        _DJANGO,
        {"AbstractBaseUser.get_session_auth_hash": _hashes},
    ),
    (
        "django.middleware.csrf",
        _DJANGO,
        {"_check_token_format": _checks, "_does_token_match": _checks}
        | {"_get_new_csrf_string": _hashes, "_mask_cipher_secret": _hashes},
    ),
]


def _target(module: str, path: str, describe: Describe) -> Target:
    holder, _, name = path.rpartition(".")

    def described(*args: Any, **kwargs: Any) -> Use | None:
        return describe(name.lstrip("_"), args[bool(holder) :], kwargs)

    return _LOGINS.method(f"{module}:{path}", described, raw=True)


def _session_store(backend: str) -> Integration:
    module = f"django.contrib.sessions.backends.{backend}"
    targets = [
        _LOGINS.method(f"{module}:SessionStore.{a}{name}", partial(_django_session, name), raw=True)
        for name in ("load", "save", "create", "delete")
        for a in ("", "a")
    ]
    private = ["django.contrib.sessions.backends.base:SessionBase._session_key"]
    return Integration(module, targets, versions=_DJANGO, private=private, needs=["tokens"])


INTEGRATIONS = [
    *(
        Integration(
            module,
            [_target(module, path, describe) for path, describe in functions.items()],
            versions=versions,
            needs=["tokens"],
        )
        for module, versions, functions in _LIBRARIES
    ),
    *map(_session_store, ("cache", "cached_db", "db", "file")),
]
