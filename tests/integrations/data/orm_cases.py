"""A shop on SQLAlchemy, with each case on each driver. `PG` and `FOLDER` say where its data is."""

import asyncio
import enum
import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial

from cases import CASES, case  # noqa: F401
from psycopg2.sql import Identifier
from sqlalchemy import JSON, ForeignKey, Numeric, create_engine, func, select, text, update
from sqlalchemy.exc import DBAPIError, IntegrityError, OperationalError
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine
from sqlalchemy.orm import (
    DeclarativeBase,
    Mapped,
    mapped_column,
    relationship,
    selectinload,
    sessionmaker,
)

PG, FOLDER = os.environ["PG"], os.environ["FOLDER"]


class Base(DeclarativeBase):
    pass


class Status(enum.Enum):
    OPEN = "open"
    PAID = "paid"


class Customer(Base):
    __tablename__ = "customers"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    password: Mapped[str | None]
    orders: Mapped[list["Order"]] = relationship(back_populates="customer", order_by="Order.id")


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    customer_id: Mapped[int] = mapped_column(ForeignKey("customers.id"))
    total: Mapped[Decimal] = mapped_column(Numeric(10, 2))
    status: Mapped[Status] = mapped_column(default=Status.OPEN)
    reference: Mapped[uuid.UUID] = mapped_column(default=uuid.uuid4)
    placed: Mapped[datetime] = mapped_column(server_default=func.now())
    details: Mapped[dict] = mapped_column(JSON, default=dict)
    receipt: Mapped[bytes] = mapped_column(default=b"\xff\x00")
    customer: Mapped[Customer] = relationship(back_populates="orders")


URLS = {
    "sqlite": f"sqlite:///{FOLDER}/orm.db?timeout=60",
    "psycopg": f"postgresql+psycopg://{PG}",
    "psycopg2": f"postgresql+psycopg2://{PG}",
}
ASYNC_URLS = {
    "aiosqlite": f"sqlite+aiosqlite:///{FOLDER}/orm.db?timeout=60",
    "asyncpg": f"postgresql+asyncpg://{PG}",
    "async_psycopg": f"postgresql+psycopg://{PG}",
}
ENGINES = {name: create_engine(url, pool_pre_ping=True) for name, url in URLS.items()}
ASYNC_ENGINES = {
    name: create_async_engine(url, pool_pre_ping=True) for name, url in ASYNC_URLS.items()
}
SESSIONS = {name: sessionmaker(engine) for name, engine in ENGINES.items()} | {
    name: async_sessionmaker(engine, expire_on_commit=False)
    for name, engine in ASYNC_ENGINES.items()
}
for engine in ENGINES.values():
    Base.metadata.create_all(engine)


@asynccontextmanager
async def lifespan():
    yield
    for engine in ASYNC_ENGINES.values():
        await engine.dispose()


def on_each(drivers):
    def declare(function):
        for driver in drivers:
            bound = partial(function, SESSIONS[driver])

            def plain(bound=bound):
                return bound()

            async def awaited(bound=bound):
                return await bound()

            entry = awaited if driver in ASYNC_URLS else plain
            entry.__name__ = entry.__qualname__ = f"{function.__name__}_{driver}"
            globals()[entry.__name__] = case(entry)

    return declare


def new_customer():
    orders = [Order(total=Decimal("9.90"), details={"gift": True}), Order(total=Decimal(20))]
    return Customer(name=f"Ada {uuid.uuid4()}", password="hunter2-horse-staple", orders=orders)


def shown(order):
    names = ("id", "total", "status", "reference", "placed", "details", "receipt")
    return repr([getattr(order, name) for name in names])


@on_each(["psycopg"])
def edit_a_row(Session):
    with Session() as session, session.begin():
        session.add(customer := new_customer())
        session.flush()
        customer.name += " Lovelace"
        return customer.name


@on_each(URLS)
def buy(Session):
    with Session() as session:
        session.add(customer := new_customer())
        session.commit()
        paid = update(Order).where(Order.customer_id == customer.id)
        count = session.execute(paid.values(status=Status.PAID, placed=datetime.now(UTC))).rowcount
        session.commit()  # paid
        return [count, *map(shown, customer.orders)]


@on_each(ASYNC_URLS)
async def buy_at_once(Session):
    async def one(most):
        async with Session() as session:
            session.add(customer := new_customer())
            await session.commit()
            query = select(Customer).options(selectinload(Customer.orders))
            found = await session.scalar(query.where(Customer.id == customer.id).limit(most))
            await session.refresh(found.orders[0])
            finished.append(shown(found.orders[0]))

    finished = []
    await asyncio.gather(one(1), one(2), one(3))
    return finished


@on_each(URLS)
def duplicate(Session):
    name = str(uuid.uuid4())
    with Session.begin() as session:
        session.add(Customer(name=name))
        try:
            with session.begin_nested():
                session.add(Customer(name=name))
        except IntegrityError as error:
            state = getattr(error.orig, "sqlstate", None) or getattr(error.orig, "pgcode", None)
            return [type(error.orig).__name__, state, str(error.orig)]


@on_each(ASYNC_URLS)
async def duplicate_awaited(Session):
    name = str(uuid.uuid4())
    async with Session() as session:
        session.add_all([Customer(name=name), Customer(name=name)])
        try:
            await session.commit()
        except IntegrityError as error:
            return [
                type(error.orig).__name__,
                getattr(error.orig, "sqlstate", None),
                str(error.orig),
            ]


COUNTING = text(
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500) SELECT i FROM n"
)


@on_each(URLS)
def stream(Session):
    with Session() as session:
        return sum(session.scalars(COUNTING, execution_options={"yield_per": 150}))


@on_each(ASYNC_URLS)
async def stream_awaited(Session):
    async with Session() as session:
        return sum([number async for number in await session.stream_scalars(COUNTING)])


@on_each(["psycopg"])
def in_threads(Session):
    def count(least):
        with Session() as session:
            return session.scalar(select(func.count()).where(Order.total > least))

    with ThreadPoolExecutor(3) as pool:
        return list(pool.map(count, range(6)))


@on_each(["asyncpg", "async_psycopg"])
async def too_slow(Session):
    try:
        async with asyncio.timeout(None) as limit, Session() as session:
            session.add(new_customer())
            await session.flush()
            limit.reschedule(asyncio.get_running_loop().time() + 0.05)
            await session.execute(text("SELECT pg_sleep(50)"))
    except TimeoutError:
        async with Session() as session:
            return await session.scalar(select(func.random()))


HANG_UP = text("SELECT pg_terminate_backend(pg_backend_pid())")


@on_each(["psycopg", "psycopg2"])
def cut_off(Session):
    with Session() as session:
        session.add(new_customer())
        try:
            session.execute(HANG_UP)
        except DBAPIError as error:
            session.rollback()
            return [error.connection_invalidated, session.scalar(select(func.random()))]


@on_each(["asyncpg"])
async def cut_off_awaited(Session):
    async with Session() as session:
        session.add(new_customer())
        try:
            await session.execute(HANG_UP)
        except DBAPIError as error:
            await session.rollback()
            return [error.connection_invalidated, await session.scalar(select(func.random()))]


@case
def autocommit():
    with ENGINES["psycopg"].connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        return connection.execute(text("DELETE FROM orders WHERE id = :id"), {"id": -1}).rowcount


def use_the_cursor():
    with closing(ENGINES["psycopg2"].raw_connection()) as raw, raw.cursor() as cursor:
        seen = [cursor.execute("SELECT generate_series(1, 5)"), cursor.fetchone()]
        cursor.scroll(1)
        seen += [cursor.fetchmany(2), Identifier("a").as_string(cursor)]
        cursor.callproc("lower", ["B"])
        return [*seen, cursor.fetchall()]


UNRECORDED = use_the_cursor() if os.path.isdir(FOLDER) else None


@case
def with_the_drivers_cursor():
    return use_the_cursor() == UNRECORDED


@case
def database_is_down():
    try:
        create_engine(f"sqlite:///{FOLDER}/missing/orm.db").connect()
    except OperationalError as error:
        return str(error)
