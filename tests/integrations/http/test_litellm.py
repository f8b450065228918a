"""LiteLLM, with its aiohttp transport under httpx and its logging workers."""

import pytest

from tests.integrations.proof import Proof
from tests.support.servers import Reply, Server

pytestmark = pytest.mark.slow

AGENT = """
import asyncio, contextlib, os, sys
import httpx, litellm
from litellm.integrations.custom_logger import CustomLogger
from litellm.litellm_core_utils.logging_worker import GLOBAL_LOGGING_WORKER
from cases import CASES, afailure, case, failure

URL = os.environ["SERVER"]
MODELS = "openai/m", "anthropic/m"
litellm.telemetry = False
litellm.suppress_debug_info = litellm.disable_hf_tokenizer_download = True

class Reporter(CustomLogger):
    def log_success_event(self, kwargs, response_obj, start_time, end_time):
        httpx.post(f"{URL}/log/sync")

    async def async_log_success_event(self, kwargs, response_obj, start_time, end_time):
        async with httpx.AsyncClient() as client:
            await client.post(f"{URL}/log/async")

litellm.callbacks = [Reporter()]

@contextlib.asynccontextmanager
async def lifespan():
    yield
    await GLOBAL_LOGGING_WORKER.flush()

def asking(text, model="openai/m", **more):
    base = f"{URL}/v1" if model.startswith("openai") else URL
    messages = [{"role": "user", "content": text}]
    return {"model": model, "messages": messages, "api_base": base, **more}

def said(response):
    return response.choices[0].message.content

@case
async def basic():
    first = said(await litellm.acompletion(**asking("Hello")))
    return said(await litellm.acompletion(**asking(f"{first} And in Oslo?")))

@case
def blocking():
    return [said(litellm.completion(**asking("Hi", model))) for model in MODELS]

@case
def streamed():
    streams = (litellm.completion(**asking("Hi", m, stream=True)) for m in MODELS)
    return ["".join(part.choices[0].delta.content or "" for part in stream) for stream in streams]

@case
async def awaited_streams():
    async def read(model):
        stream = await litellm.acompletion(**asking("Hi", model, stream=True))
        return "".join([part.choices[0].delta.content or "" async for part in stream])
    return await asyncio.gather(*map(read, MODELS))

@case
async def refused():
    return await afailure(litellm.acompletion(**asking("Hi", api_base=f"{URL}/closed")))
"""


@pytest.fixture(scope="module")
def proof(tmp_path_factory):
    proof = Proof(tmp_path_factory.mktemp("litellm")).write(AGENT)
    with Server() as server:
        server.routes["/closed/chat/completions"] = lambda _: Reply({"error": {"code": 1}}, 400)
        proof.env |= server.env | {
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
            "HF_HUB_OFFLINE": "1",
        }
        proof.record_cases()
    proof.requests = server.requests
    proof.replay_cases()
    return proof


def test_recording_gives_no_warning(proof):
    assert "otel-replay" not in proof.warnings


@pytest.mark.parametrize("case", ["basic", "blocking", "streamed", "awaited_streams"])
def test_each_call_is_one_model_event(proof, case):
    assert "The answer is" in str(proof.reproduced(case))
    assert [event.kind for event in proof.calls(case)] == ["model"] * 2


def test_an_error(proof):
    assert proof.reproduced("refused").startswith("BadRequestError")


def test_logging_callbacks_still_work_while_recording(proof):
    assert {"/log/sync", "/log/async"} <= {request.path for request in proof.requests}


def test_an_edit_diverges_at_its_step(proof):
    divergence = proof.divergence_after("basic", "Oslo", "Bergen")
    assert divergence["step"] == proof.calls("basic")[1].step
