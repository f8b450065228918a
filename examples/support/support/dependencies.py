import time
from collections.abc import AsyncIterator
from typing import Annotated
from uuid import UUID

import jwt
from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import selectinload

from support.database import Session
from support.models import Customer, Ticket
from support.settings import settings


async def open_session() -> AsyncIterator[AsyncSession]:
    async with Session() as session:
        yield session


Database = Annotated[AsyncSession, Depends(open_session)]


def claims_of(bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> dict:
    try:
        return jwt.decode(bearer.credentials, settings.jwt_secret.get_secret_value(), ["HS256"])
    except jwt.InvalidTokenError as error:
        raise HTTPException(401, str(error)) from error


Claims = Annotated[dict, Depends(claims_of)]


async def current_customer(request: Request, claims: Claims, session: Database) -> Customer:
    key = f"rate:{claims['sub']}:{int(time.time() // 60)}"
    async with request.app.state.redis.pipeline() as pipeline:
        count, _ = await pipeline.incr(key).expire(key, 60).execute()
    if count > settings.requests_per_minute:
        raise HTTPException(429, "Too many requests.")
    return await session.get_one(Customer, int(claims["sub"]))


CurrentCustomer = Annotated[Customer, Depends(current_customer)]


async def own_ticket(ticket_id: UUID, customer: CurrentCustomer, session: Database) -> Ticket:
    query = select(Ticket).where(Ticket.id == ticket_id, Ticket.customer_id == customer.id)
    if ticket := await session.scalar(query.options(selectinload(Ticket.messages))):
        return ticket
    raise HTTPException(404, "No such ticket.")


OwnTicket = Annotated[Ticket, Depends(own_ticket)]
