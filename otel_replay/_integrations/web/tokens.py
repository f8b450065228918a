"""Signed tokens. A replay has neither the token nor the key, so the tape says what a check found.

No key is stored or compared, like any other credential for the transport.
"""

import sys
from typing import Any

from otel_replay._boundaries.clients import Client, Use, without
from otel_replay._core.calls import Label
from otel_replay._core.values.form import REDACTED
from otel_replay._patch.declaration import Integration
from otel_replay._run import at_boundary
from otel_replay._run.owner import caller_outside, site_of

_TOKENS = Client("token", "tokens", works_offline=True)
_PUBLIC_PARTS = ("kty", "kid", "alg", "use", "n", "e", "crv", "x", "y")
_KEY_NOT_COMPARED = "The tape answered a check of a token, so the key was not compared."


def _label(name: str) -> Label:
    return Label(f"jwt {name}", kind="internal")


def _token(given: dict[str, Any]) -> dict[str, Any]:
    """Under the name `jwt` it is redacted, even if it is malformed."""
    return {"jwt": given.get("jwt", given.get("token"))} | without(given, ("jwt", "token", "key"))


def _decoded(checker: Any, given: dict[str, Any]) -> Use:
    def rebuild(parts: Any) -> Any:
        if (flow := at_boundary()) and (given.get("options") or {}).get("verify_signature", True):
            flow.run.note(_KEY_NOT_COMPARED)
        if type(parts) is dict and "payload" in parts:
            return {"header": {}, "signature": REDACTED.encode()} | parts
        return {"header": {}, "signature": REDACTED.encode(), "payload": parts}

    # With the signature, the other two parts would make up the token.
    return Use(
        "decode",
        _token(given),
        _label("decode"),
        store=lambda parts: without(parts, ["signature"]),
        rebuild=rebuild,
    )


def _header_read(checker: Any, given: dict[str, Any]) -> Use:
    return Use("header", _token(given), _label("header"))


def _encoded(signer: Any, given: dict[str, Any]) -> Use:
    # A library may keep the token that it signs, so that only a cold process signs one.
    is_cached = not _by_the_user()
    given = without(given, ["key"])
    return Use("encode", given, _label("encode"), sets_up=is_cached, empty=REDACTED)


def _by_the_user() -> bool:
    frame, flow = caller_outside(sys._getframe(), "otel_replay", "jwt"), at_boundary()
    return flow is not None and flow.run.owner.is_users(site_of(frame))


def _public(key: Any) -> dict[str, Any]:
    parts = {name: key._jwk_data[name] for name in _PUBLIC_PARTS if name in key._jwk_data}
    return parts | {"k": "cmVkYWN0ZWQ"} if key.key_type == "oct" else parts


def _key_fetched(name: str, client: Any, given: dict[str, Any]) -> Use:
    """A warm process has the set of keys in its cache, and a cold one downloads it."""
    asked = _token(given) if "token" in given else given
    make = sys.modules["jwt.api_jwk"].PyJWK
    return Use("signing key", asked, _label("signing key"), store=_public, rebuild=make)


_JWT, _JWS = "jwt.api_jwt", "jwt.api_jws"

INTEGRATIONS = [
    Integration(
        "jwt.jwks_client",
        [
            # The module's functions are methods that were bound at its import.
            *(
                _TOKENS.method(path, describe)
                for module, cls, name, describe in (
                    (_JWT, "PyJWT", "decode_complete", _decoded),
                    (_JWT, "PyJWT", "encode", _encoded),
                    (_JWS, "PyJWS", "get_unverified_header", _header_read),
                )
                for path in (f"{module}:{cls}.{name}", f"{module}:{name}")
            ),
            *_TOKENS.methods(
                "jwt.jwks_client:PyJWKClient",
                "get_signing_key_from_jwt get_signing_key",
                _key_fetched,
            ),
        ],
        versions="pyjwt>=2.8,<3",
        private=["jwt.api_jwk:PyJWK._jwk_data"],
        needs=["tokens"],
    )
]
