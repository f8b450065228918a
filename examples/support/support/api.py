import asyncio
import json
import shutil
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import date, datetime

from fastapi import FastAPI, HTTPException, Request, UploadFile
from fastapi.responses import FileResponse, StreamingResponse
from openai import AsyncOpenAI
from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor
from pydantic import BaseModel
from qdrant_client import AsyncQdrantClient
from redis.asyncio import Redis
from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError

from otel_replay import ReplayMiddleware
from support import assistant
from support.database import BlockingSession, Session, engine
from support.dependencies import Claims, CurrentCustomer, Database, OwnTicket
from support.knowledge import Knowledge
from support.models import Base, Message, Status, Ticket
from support.rendering import render
from support.settings import settings
from support.telemetry import start_tracing
from support.worker import archive

provider = start_tracing("support-api")


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with engine.begin() as connection:
        await connection.run_sync(Base.metadata.create_all)
    app.state.redis = Redis.from_url(settings.redis_url, decode_responses=True)
    await app.state.redis.ping()
    app.state.model = AsyncOpenAI()
    store = AsyncQdrantClient(path=str(settings.data_dir / "qdrant"))
    app.state.knowledge = Knowledge(store, app.state.model, app.state.redis)
    await app.state.knowledge.index()
    yield
    await store.close()
    await app.state.redis.aclose()
    await engine.dispose()
    provider.force_flush()


app = FastAPI(lifespan=lifespan)
app.add_middleware(ReplayMiddleware, routes=["/tickets*", "/reports/*"])
FastAPIInstrumentor.instrument_app(app, excluded_urls="health")


class NewTicket(BaseModel):
    reference: str
    subject: str


class Question(BaseModel):
    text: str


class MessageView(BaseModel):
    role: str
    text: str
    sent_at: datetime


class TicketView(NewTicket):
    id: uuid.UUID
    status: Status
    summary: str | None
    opened_at: datetime
    messages: list[MessageView]


@app.post("/tickets", status_code=201)
async def open_ticket(body: NewTicket, customer: CurrentCustomer, session: Database):
    ticket = Ticket(customer=customer, **body.model_dump())
    session.add(ticket)
    try:
        await session.commit()
    except IntegrityError as error:
        raise HTTPException(409, "A ticket has that reference already.") from error
    return {"id": ticket.id, "opened_at": ticket.opened_at}


@app.get("/tickets/{ticket_id}", response_model=TicketView)
async def show_ticket(ticket: OwnTicket):
    return ticket


@app.post("/tickets/{ticket_id}/messages")
async def ask(
    body: Question,
    request: Request,
    ticket: OwnTicket,
    customer: CurrentCustomer,
    session: Database,
):
    ticket.messages.append(Message(role="user", text=body.text))
    await session.commit()
    articles = await request.app.state.knowledge.search(body.text)
    prompt = render("prompt.j2", customer=customer, articles=articles, today=date.today())
    history = [{"role": "system", "content": prompt}]
    history += [{"role": each.role, "content": each.text} for each in ticket.messages]

    async def events() -> AsyncIterator[str]:
        text = ""
        async for piece in assistant.answer(request.app.state.model, customer, history):
            text += piece
            yield f"data: {json.dumps(piece)}\n\n"
        async with Session.begin() as later:
            later.add(Message(ticket_id=ticket.id, role="assistant", text=text))
        yield "event: done\ndata: {}\n\n"

    return StreamingResponse(events(), media_type="text/event-stream")


@app.post("/tickets/{ticket_id}/attachments", status_code=201)
async def attach(file: UploadFile, ticket: OwnTicket):
    folder = settings.data_dir / "attachments" / str(ticket.id)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / uuid.uuid4().hex
    with path.open("wb") as copy:
        shutil.copyfileobj(file.file, copy)
    counter = await asyncio.create_subprocess_exec("wc", "-l", path, stdout=asyncio.subprocess.PIPE)
    output, _ = await counter.communicate()
    return {"lines": int(output.split()[0]), "attachments": len(list(folder.iterdir()))}


@app.post("/tickets/{ticket_id}/close", status_code=202)
async def close_ticket(ticket: OwnTicket, session: Database):
    ticket.status = Status.CLOSED
    await session.commit()
    return {"job": archive.delay(str(ticket.id)).id}


@app.get("/tickets/{ticket_id}/transcript")
async def download_transcript(ticket: OwnTicket):
    path = settings.data_dir / "transcripts" / f"{ticket.id}.txt"
    if not path.exists():
        raise HTTPException(404, "The ticket has not been archived yet.")
    return FileResponse(path)


@app.get("/reports/tickets")
def count_tickets(claims: Claims):
    if not claims.get("staff"):
        raise HTTPException(403, "Only for staff.")
    with BlockingSession() as session:
        counts = session.execute(select(Ticket.status, func.count()).group_by(Ticket.status))
        return {status.value: count for status, count in counts}


@app.get("/health")
async def health():
    return "well"
