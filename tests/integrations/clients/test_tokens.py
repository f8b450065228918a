"""A service that checks its callers' tokens replays without a key, a token or a set of keys."""

import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

import otel_replay
from tests.support.app import App
from tests.support.servers import Server

KEY = "a key that only production has, of enough bytes"
SERVICE = """
import os, jwt
from fastapi import Depends, FastAPI, HTTPException
from fastapi.security import HTTPBearer
from jwt import decode_complete
from otel_replay import ReplayMiddleware

KEY = os.environ.get("SIGNING", "the laptop's")
keys = jwt.PyJWKClient(os.environ.get("KEYS", "http://127.0.0.1:1/keys"))
app = FastAPI()
app.add_middleware(ReplayMiddleware)

@app.get("/me")
def me(bearer=Depends(HTTPBearer())):
    try:
        claims = jwt.decode(bearer.credentials, KEY, algorithms=["HS256"], audience="shop")
    except jwt.InvalidTokenError as error:
        raise HTTPException(401, f"{type(error).__name__}: {error}")
    return {"user": claims["sub"], "next": jwt.encode({"sub": claims["sub"], "role": "guest"}, KEY)}

@app.get("/partner")
async def partner(bearer=Depends(HTTPBearer())):
    key = keys.get_signing_key_from_jwt(bearer.credentials)
    parts = decode_complete(bearer.credentials, key.key, algorithms=["ES256"])
    return [parts["payload"], jwt.get_unverified_header(bearer.credentials)["kid"], key.key_id]
"""
REQUESTS = """
from fastapi.testclient import TestClient
found = {}
for name, (path, token) in json.load(sys.stdin).items():
    with trace.get_tracer("test").start_as_current_span("request") as span:
        trace_id = f"{span.get_span_context().trace_id:032x}"
        parent = f"00-{trace_id}-{'1' * 16}-01"
        headers = {"authorization": f"Bearer {token}", "traceparent": parent}
        found[name] = [trace_id, TestClient(agent.app).get(path, headers=headers).json()]
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    app = App(tmp_path_factory.mktemp("tokens")).write(SERVICE)
    private = ec.generate_private_key(ec.SECP256R1())
    public = jwt.algorithms.ECAlgorithm.to_jwk(private.public_key(), as_dict=True)
    claims = {"sub": "ada", "aud": "shop", "exp": time.time() + 3600}
    partner = jwt.encode({"sub": "acme"}, private, "ES256", {"kid": "one"})
    app.tokens = {
        "valid": ["/me", jwt.encode(claims, KEY)],
        "expired": ["/me", jwt.encode(claims | {"exp": 1}, KEY)],
        "cold": ["/partner", partner],
        "warm": ["/partner", partner],
    }
    with Server() as server:
        server.routes["/keys"] = lambda request: {"keys": [public | {"kid": "one"}]}
        env = {"SIGNING": KEY, "KEYS": f"{server.url}/keys"}
        app.runs = app.record(REQUESTS, env=env, stdin=json.dumps(app.tokens)).json
    return app


def replay(app, name, *more):
    return app.replay("--file", app.tape, *more, app="agent:app", trace=app.runs[name][0])


@pytest.mark.parametrize(("name", "status"), [("valid", 200), ("expired", 401), ("warm", 200)])
def test_a_request_replays_without_the_key(service, name, status):
    assert replay(service, name).reproduced["status"] == status


def test_the_download_of_keys_is_no_part_of_a_run(service):
    def steps(name):
        tape = otel_replay.load(service.runs[name][0], file=service.tape)
        return [event.name for event in tape.events if event.kind in ("token", "http")], tape.leaks

    assert steps("cold") == steps("warm")
    assert service.runs["cold"][1] == [{"sub": "acme"}, "one", "one"]


def test_neither_key_nor_signature_is_stored(service):
    for name, (trace, _) in service.runs.items():
        events = otel_replay.load(trace, file=service.tape).events
        text = repr([(event.input, event.steps) for event in events if not event.place])
        assert KEY not in text
        assert service.tokens[name][1][-20:] not in text
        assert "signature" not in text


@pytest.mark.slow
@pytest.mark.parametrize(("old", "new"), [('"shop"', '"admin"'), ('"guest"', '"owner"')])
def test_a_changed_check_or_claim_diverges(service, old, new):
    service.edit(old, new)
    try:
        divergence = replay(service, "valid").divergence
    finally:
        service.edit(new, old)
    assert divergence["differences"][0]["replayed"] == new.strip('"')
