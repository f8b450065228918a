"""google-genai, which sends through httpx when it blocks and through aiohttp when it does not."""

import json

import pytest

from tests.integrations.proof import Proof
from tests.support.servers import API_KEY, Reply, Server, fresh

AGENT = """
import os
import requests  # google-genai stumbles if another thread is half way through importing it.
from google import genai
from google.oauth2.credentials import Credentials
from cases import CASES, afailure, case, failure

options = {"base_url": os.environ["SERVER"]}
client = genai.Client(http_options=options)

def vertex():
    # Only production has credentials.
    credentials = (uri := dict(os.environ).get("TOKEN_URI")) and Credentials(
        None, "refresh", token_uri=uri, client_id="id", client_secret="secret"
    )
    return genai.Client(
        vertexai=True, project="p", location="l", credentials=credentials, http_options=options
    )

@case
def basic():
    chat = client.chats.create(model="m")
    chat.send_message("Hello")
    return chat.send_message("And in Oslo?").text

@case
def streamed():
    return [part.text for part in client.models.generate_content_stream(model="m", contents="Hi")]

@case
async def awaited():
    return (await client.aio.models.generate_content(model="m", contents="Hi")).text

@case
async def awaited_stream():
    parts = await client.aio.models.generate_content_stream(model="m", contents="Hi")
    return [part.text async for part in parts]

@case
async def refused():
    return await afailure(client.aio.models.generate_content(model="none", contents="Hi"))

@case
def on_vertex():
    with vertex() as own:
        return own.models.generate_content(model="m", contents="Hi").text

@case
async def awaited_on_vertex():
    async with vertex().aio as own:
        return (await own.models.generate_content(model="m", contents="Hi")).text
"""


def answer(request):
    def candidate():
        return {"candidates": [{"content": {"role": "model", "parts": [{"text": fresh()}]}}]}

    if request.path == "/token":
        return Reply({"access_token": API_KEY, "expires_in": 3600})
    if "/none:" in request.path:
        return Reply({"error": {"code": 404, "message": fresh(), "status": "NOT_FOUND"}}, 404)
    if request.path.endswith(":generateContent"):
        return Reply(candidate())
    events = (f"data: {json.dumps(candidate())}\r\n\r\n" for _ in range(3))
    return Reply(events, 200, {"Content-Type": "text/event-stream"})


@pytest.fixture(scope="module")
def proof(tmp_path_factory):
    proof = Proof(tmp_path_factory.mktemp("genai")).write(AGENT)
    with Server() as server:
        server.answer = answer
        proof.env |= {"SERVER": server.url, "GEMINI_API_KEY": "other", "NO_GCE_CHECK": "true"}
        proof.record_cases(env={"GEMINI_API_KEY": API_KEY, "TOKEN_URI": f"{server.url}/token"})
    proof.requests = server.requests
    proof.replay_cases()
    return proof


def test_recording_gives_no_warning(proof):
    assert "otel-replay" not in proof.warnings


def test_an_edit_diverges_at_its_step(proof):
    assert proof.reproduced("basic")
    divergence = proof.divergence_after("basic", "Oslo", "Bergen")
    assert divergence["step"] == proof.calls("basic")[1].step


@pytest.mark.parametrize(
    "case", ["streamed", "awaited", "awaited_stream", "refused", "on_vertex", "awaited_on_vertex"]
)
def test_it_reproduces_from_one_model_event(proof, case):
    assert proof.reproduced(case)
    assert [event.kind for event in proof.calls(case)] == ["model"]


def test_vertex_got_its_token(proof):
    sent = [request for request in proof.requests if "/projects/" in request.path]
    assert [request.headers["Authorization"] for request in sent] == [f"Bearer {API_KEY}"] * 2
