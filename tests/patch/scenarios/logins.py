"""Passwords and signatures. A hash has a random salt, so only what its check finds is returned."""

import hmac

import argon2
import bcrypt
import itsdangerous
from passlib.context import CryptContext
from pwdlib import PasswordHash
from pwdlib.hashers.bcrypt import BcryptHasher
from werkzeug import security


def use_hmac():
    return hmac.compare_digest("one", "one")


def use_bcrypt():
    return bcrypt.checkpw(b"word", bcrypt.hashpw(b"word", bcrypt.gensalt(4)))


def use_argon2():
    hasher = argon2.PasswordHasher(time_cost=1, memory_cost=64)
    return hasher.verify(hasher.hash("word"), "word")


def use_pwdlib():
    hasher = PasswordHash([BcryptHasher(rounds=4)])
    return hasher.verify("word", hasher.hash("word"))


def use_passlib():
    hasher = CryptContext(["pbkdf2_sha256"], pbkdf2_sha256__rounds=9)
    return hasher.verify("word", hasher.hash("word"))


def use_werkzeug():
    hashed = security.generate_password_hash("word", "pbkdf2:sha256:9")
    return security.check_password_hash(hashed, "word")


def use_itsdangerous():
    signer = itsdangerous.URLSafeTimedSerializer("key")
    return signer.loads(signer.dumps({"user": "ada"}))
