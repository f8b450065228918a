"""A FastAPI service with one route for each thing that the middleware must leave as it is."""

import asyncio
import json
import os
import socket
import time
import uuid
from contextlib import asynccontextmanager
from typing import Annotated

import httpx
from fastapi import (
    APIRouter,
    BackgroundTasks,
    Depends,
    FastAPI,
    Form,
    HTTPException,
    Request,
    Response,
    UploadFile,
    WebSocket,
)
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from openai import AsyncOpenAI
from opentelemetry import trace
from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from otel_replay import FileSpanExporter, ReplayMiddleware, ReplaySpanProcessor, replayable, tool

provider = TracerProvider(resource=Resource({"service.name": os.environ.get("NAME", "front")}))
provider.add_span_processor(SimpleSpanProcessor(FileSpanExporter("tape.jsonl")))
provider.add_span_processor(ReplaySpanProcessor(instrument_httpx=True))
trace.set_tracer_provider(provider)

SERVER = os.environ["SERVER"]
GREETING = "hello"


@tool
def connect():
    socket.create_connection(("127.0.0.1", httpx.URL(SERVER).port)).close()
    return object()


@asynccontextmanager
async def lifespan(app):
    app.state.database = connect()
    app.state.http = httpx.AsyncClient()
    yield {"model": AsyncOpenAI(max_retries=0)}
    await app.state.http.aclose()


async def tag_tenant(request, call_next):
    request.state.tenant = request.headers.get("x-tenant", "none").upper()
    return await call_next(request)


async def time_it(request, call_next):
    response = await call_next(request)
    response.headers["x-inner"] = "yes"
    response.headers["x-request-id"] = os.urandom(4).hex()
    return response


app = FastAPI(lifespan=lifespan)
LAYERS = os.environ.get("LAYERS", "plain")
app.add_middleware(GZipMiddleware)
if LAYERS == "stacked":
    app.middleware("http")(time_it)
if LAYERS != "outermost":
    app.add_middleware(ReplayMiddleware, routes=["/run/*", "POST /threads/{id}"])
if LAYERS == "stacked":
    app.middleware("http")(tag_tenant)
FastAPIInstrumentor.instrument_app(app)
router = APIRouter(prefix="/run")


@tool
def look_up(what):
    return httpx.get(f"{SERVER}/look-up").json()["fresh"]


@replayable
async def agent(model, prompt):
    messages = [{"role": "user", "content": f"Be brief. {prompt}"}]
    reply = await model.chat.completions.create(model="small", messages=messages)
    return reply.choices[0].message.content


@app.post("/threads/{id}")
async def chat(id: str, body: dict, request: Request):
    return {
        "thread": id,
        "answer": await agent(request.state.model, body["prompt"]),
        "greeting": GREETING,
        "tenant": getattr(request.state, "tenant", None),
        "id": str(uuid.uuid4()),
        "at": time.time(),
    }


@router.get("/sync")
def on_a_thread(q: str):
    return {"found": look_up(q), "at": time.time(), "padding": "x" * 600}


@router.get("/stream")
async def stream(request: Request):
    async def events():
        messages = [{"role": "user", "content": "Talk."}]
        create = request.state.model.chat.completions.create
        async for chunk in await create(model="small", messages=messages, stream=True):
            if chunk.choices and (text := chunk.choices[0].delta.content):
                yield f"data: {json.dumps({'delta': text})}\n\n"
        yield "data: done\n\n"

    return StreamingResponse(events(), media_type="text/event-stream")


@router.get("/endless")
async def endless():
    async def ticks():
        while True:
            yield f"data: {uuid.uuid4()}\n\n"
            await asyncio.sleep(0.02)

    return StreamingResponse(ticks(), media_type="text/event-stream")


@router.get("/poll")
async def poll(request: Request):
    for turn in range(200):
        if await request.is_disconnected():
            return {"gone after": turn}
        await asyncio.sleep(0.02)
    return {"gone after": None}


@router.post("/upload")
async def upload(request: Request):
    chunks = [chunk async for chunk in request.stream() if chunk]
    return {"chunks": len(chunks), "note": json.loads(b"".join(chunks))["note"]}


@router.post("/file")
async def file(file: UploadFile, password: Annotated[str, Form()]):
    return Response((await file.read())[::-1], media_type="application/octet-stream")


@router.post("/login")
async def login(
    password: Annotated[str, Form()],
    request: Request,
    response: Response,
    bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())],
):
    if bearer.credentials != os.environ["SERVICE_TOKEN"]:
        raise HTTPException(401)
    response.set_cookie("session", request.cookies["session"])
    return {"echo": f"got {password}", "page": request.query_params["page"]}


@router.get("/background")
async def background(tasks: BackgroundTasks):
    tasks.add_task(look_up, "afterwards")
    return {"queued": True}


@router.get("/unavailable")
async def unavailable():
    raise HTTPException(503, look_up("why"))


@router.get("/crash")
async def crash(token: str):
    raise ValueError(f"cannot use {token} for {look_up('crash')}")


@router.get("/relay")
async def relay(request: Request):
    url = f"{os.environ['BACK']}/run/sync?q=relayed"
    return {"back": (await request.app.state.http.get(url)).json()["found"]}


@router.websocket("/socket")
async def echo(socket: WebSocket):
    await socket.accept()
    await socket.send_text((await socket.receive_text()).upper())
    await socket.close()


@app.get("/health")
async def health():
    return {"pid": os.getpid()}


app.include_router(router)
if LAYERS == "outermost":
    app = ReplayMiddleware(app, routes=["/run/*", "POST /threads/{id}"])
