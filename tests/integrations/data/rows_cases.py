"""Tools that take and give the rows of SQLAlchemy and SQLModel. `FOLDER` has the database."""

import asyncio
import os
import sqlite3
import uuid
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass

from cases import CASES, case  # noqa: F401
from sqlalchemy import JSON, Column, create_engine, text
from sqlalchemy.ext.asyncio import create_async_engine
from sqlalchemy.ext.mutable import MutableDict
from sqlalchemy.orm import defer, scoped_session, selectinload, sessionmaker
from sqlmodel import Field, Relationship, Session, SQLModel, select
from sqlmodel.ext.asyncio.session import AsyncSession

from otel_replay import tool


class Team(SQLModel, table=True):
    id: int | None = Field(default=None, primary_key=True)
    name: str
    city: str = "Oslo"
    budget: int = 0
    password: str = "open-sesame-42"
    notes: dict = Field(default_factory=dict, sa_column=Column(MutableDict.as_mutable(JSON)))
    heroes: list["Hero"] = Relationship(back_populates="team")


class Hero(SQLModel, table=True):
    id: int | None = Field(default=None, primary_key=True)
    name: str
    team_id: int | None = Field(default=None, foreign_key="team.id")
    team: Team | None = Relationship(back_populates="heroes")


FILE = f"{os.environ['FOLDER']}/rows.db"
engine = create_engine(f"sqlite:///{FILE}?timeout=60")
async_engine = create_async_engine(f"sqlite+aiosqlite:///{FILE}?timeout=60")
Scoped = scoped_session(sessionmaker(engine, class_=Session))
SQLModel.metadata.create_all(engine)


@asynccontextmanager
async def lifespan():
    yield
    await async_engine.dispose()


@dataclass
class Shop:
    session: Session

    @tool(skip=["self"])
    def found(self):
        team = Team(name=str(uuid.uuid4()), heroes=[Hero(name="Ada"), Hero(name="Bo")])
        self.session.add(team)
        self.session.commit()
        self.session.refresh(team)
        return team


@tool(skip=["session"])
def find(session, number):
    return session.get(Team, number)


@tool(skip=["session"])
def save(session, row):
    session.add(row)
    session.commit()
    return row


@tool(skip=["session"])
def settle(session):
    session.commit()


@tool(skip=["session"])
def recruit(session, team, name):
    team.heroes.append(Hero(name=name))
    team.budget -= 10


@case
def edited_after_a_tool():
    with Session(engine) as session:
        team = Shop(session).found()
        team.city = "Bergen"
        team.notes["moved"] = True
        session.commit()
        return [team.id, team.name, [hero.name for hero in team.heroes]]


@case
def one_object_for_a_row():
    with Session(engine) as other, Session(engine) as session:
        team = Team(name=str(uuid.uuid4()))
        saved = save(session, team)
        found = find(session, team.id)
        return [saved is team, found is team, team in session, team in other]


@case
def committed_by_a_tool():
    with Session(engine) as session:
        team = Shop(session).found()
        team.budget = 500
        session.add(hero := Hero(name="Cy", team=team))
        settle(session)
        return [hero.id, team.budget]


@case
def changed_by_a_tool():
    with Session(engine) as session:
        team = Shop(session).found()
        recruit(session, team, "Di")
        session.commit()
        return [team.budget, [hero.name for hero in team.heroes]]


@tool(skip=["session"])
def draft(session):
    session.add(team := Team(name="draft"))
    session.flush()
    return team


@case
def rolled_back_after_a_tool():
    with Session(engine) as session:
        team = draft(session)
        session.rollback()
        kept = draft(session).id
        session.commit()  # the draft
        return [team in session, team.name, kept]


@tool
def newest_team():
    return Shop(Scoped()).found()


@case
def with_a_scoped_session():
    team = newest_team()
    team.budget += 1
    Scoped.commit()
    return team.budget


@tool
def from_its_own_session():
    with Session(engine) as session:
        team = Shop(session).found()
        return team, team.heroes[0], session.execute(select(Hero.id, Hero.name)).first()


@case
def detached():
    team, hero, pair = from_its_own_session()
    with Session(engine) as session:
        session.add(team)
        session.delete(hero)
        session.commit()
        return [pair.name, list(pair), len(team.heroes)]


@tool(skip=["session"])
def with_heroes(session, number):
    options = selectinload(Team.heroes).joinedload(Hero.team), defer(Team.city)
    return session.exec(select(Team).where(Team.id == number).options(*options)).one()


@case
def loaded_as_its_query_said():
    number = from_its_own_session()[0].id
    with Session(engine) as session:
        team = with_heroes(session, number)
        city = team.city
        session.commit()
        return [city, team.name, len(team.heroes)]


@case
def dumped():
    with Session(engine) as session:
        number = Shop(session).found().id
    with Session(engine) as session:
        return session.get(Team, number).model_dump_json(exclude={"password"})


@tool(skip=["connection"])
def insert(connection):
    query = text("INSERT INTO hero (name) VALUES ('Ed') RETURNING id, name")
    return connection.execute(query).mappings().all()


@case
def with_a_connection():
    with engine.connect() as connection:
        heroes = insert(connection)
        connection.commit()
        return dict(heroes[0])


@tool
def plain_row():
    with closing(sqlite3.connect(FILE)) as db:
        db.row_factory = sqlite3.Row
        return db.execute("SELECT random() AS drawn").fetchone()


@case
def row_of_a_driver():
    return [type(row := plain_row()).__name__, row["DRAWN"]]


@tool(skip=["session"])
async def hire(session, name):
    session.add(hero := Hero(name=name))
    await session.commit()
    await session.refresh(hero)
    return hero


@case
async def at_once():
    async def one(name):
        async with AsyncSession(async_engine, expire_on_commit=False) as session:
            hero = await hire(session, name)
            hero.name += " the first"
            await session.commit()
            return hero.id

    return await asyncio.gather(one("Flo"), one("Gus"))
