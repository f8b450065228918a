"""Encryption to public keys: production writes tapes that it cannot read."""

import base64
import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any

from otel_replay._core.errors import tape_error

PUBLIC_PREFIX = "otel-replay-public-"
PRIVATE_PREFIX = "OTEL-REPLAY-PRIVATE-"
MOST_KEYS = 16

_ID = 4
_WRAPPED = 32 + 32 + 16
SLOT = _ID + _WRAPPED
_NEEDS_EXTRA = "Encrypted tapes need the cryptography package: install otel-replay[encryption]."


def _crypto() -> tuple[Any, Any, Any]:
    try:
        from cryptography.hazmat.primitives import hpke
        from cryptography.hazmat.primitives.asymmetric import x25519
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM
    except ImportError:
        raise ValueError(_NEEDS_EXTRA) from None
    return hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM), x25519, AESGCM


def _key_id(raw: bytes) -> bytes:
    return hashlib.sha256(raw).digest()[:_ID]


def _spell(prefix: str, raw: bytes) -> str:
    # The id doubles as a checksum: a mistyped public key would lock tapes for good.
    return prefix + base64.b32encode(raw + _key_id(raw)).decode().rstrip("=").lower()


def _unspell(text: str) -> bytes | None:
    if not re.fullmatch("[a-z2-7]{58}", text):
        return None
    raw = base64.b32decode(text.upper() + "======")
    return raw[:32] if raw[32:] == _key_id(raw[:32]) else None


def generate() -> tuple[str, str]:
    """A private key and its public key, as text."""
    private = _crypto()[1].X25519PrivateKey.generate()
    return (
        _spell(PRIVATE_PREFIX, private.private_bytes_raw()),
        _spell(PUBLIC_PREFIX, private.public_key().public_bytes_raw()),
    )


def public_keys(texts: Iterable[str]) -> list[bytes]:
    keys = []
    for number, text in enumerate(texts, 1):
        text = text.strip() if isinstance(text, str) else ""
        if PRIVATE_PREFIX in text:
            raise ValueError(
                f"Key {number} of encrypt_to is a private key. Keep that out of production, and "
                "give the public key that `otel-replay keygen` printed."
            )
        raw = _unspell(text.removeprefix(PUBLIC_PREFIX)) if text.startswith(PUBLIC_PREFIX) else None
        if raw is None:
            raise ValueError(
                f"Key {number} of encrypt_to is not a public key, or is cut short or mistyped. "
                f"Give the line that `otel-replay keygen` printed ({PUBLIC_PREFIX}...)."
            )
        keys.append(raw)
    if len(keys) > MOST_KEYS:
        raise ValueError(f"encrypt_to takes at most {MOST_KEYS} keys. Leave out retired ones.")
    if keys:
        _crypto()
    return keys


def private_keys(text: str) -> list[bytes]:
    """Every private key in the text of a key file."""
    # Mail and chat wrap long lines.
    spelled = re.findall(f"{PRIVATE_PREFIX.lower()}(.{{58}})", "".join(text.lower().split()))
    found = map(_unspell, spelled)
    return [key for key in found if key is not None]


class Cipher:
    """Encrypts or decrypts the frames of one run, in order."""

    def __init__(self, key: bytes) -> None:
        self._aead = _crypto()[2](key)
        self._frames = 0

    def encrypt(self, frame: bytes) -> bytes:
        return bytes(self._aead.encrypt(self._nonce(), frame, None))

    def decrypt(self, frame: bytes) -> bytes:
        from cryptography.exceptions import InvalidTag

        try:
            return bytes(self._aead.decrypt(self._nonce(), frame, None))
        except InvalidTag:
            raise tape_error(
                "damaged",
                "The key fits, but the encrypted payload has been tampered with since it was "
                "recorded. Do not trust this copy; pull the trace again from its source.",
            ) from None

    def _nonce(self) -> bytes:
        self._frames += 1
        return self._frames.to_bytes(12)


def lock(recipients: Sequence[bytes], run_id: str) -> tuple[bytes, Cipher]:
    """A fresh key for one run, and the slots that hold it for each recipient."""
    suite, x25519, _ = _crypto()
    key = os.urandom(32)
    slots = (
        _key_id(raw)
        + suite.encrypt(key, x25519.X25519PublicKey.from_public_bytes(raw), _info(run_id))
        for raw in recipients
    )
    return b"".join(slots), Cipher(key)


def unlock(slots: bytes, keys: Sequence[bytes], run_id: str) -> Cipher:
    wrapped = {
        slots[at : at + _ID]: slots[at + _ID : at + SLOT] for at in range(0, len(slots), SLOT)
    }
    wanted = " or ".join(key_id.hex() for key_id in wrapped)
    if not keys:
        raise tape_error(
            "encrypted",
            f"The tape is encrypted, to key {wanted}. Give the private key's file with --key FILE "
            "(key= in Python), or set OTEL_REPLAY_KEY.",
        )
    try:
        suite, x25519, _ = _crypto()
    except ValueError as error:
        raise tape_error("encrypted", str(error)) from None
    from cryptography.exceptions import InvalidTag

    privates = [x25519.X25519PrivateKey.from_private_bytes(raw) for raw in keys]
    given = {_key_id(private.public_key().public_bytes_raw()): private for private in privates}
    for key_id in given.keys() & wrapped.keys():
        try:
            return Cipher(suite.decrypt(wrapped[key_id], given[key_id], _info(run_id)))
        except (InvalidTag, ValueError):
            raise tape_error(
                "damaged",
                "The key is the right one, but the tape's own key has been tampered with. "
                "Do not trust this copy; pull the trace again from its source.",
            ) from None
    raise tape_error(
        "encrypted",
        f"Wrong key: the tape is encrypted to key {wanted}, and you gave "
        f"{', '.join(key_id.hex() for key_id in given)}. If keys were rotated, use the one from "
        "the time of the run. Each key file names its id.",
    )


def id_of(public: str) -> str:
    return _key_id(public_keys([public])[0]).hex()


def _info(run_id: str) -> bytes:
    return b"otel-replay 1 " + run_id.encode()
