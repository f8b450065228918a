"""The agent of the sample that uses a database, files, a process, a variable and a token."""

import os
import subprocess
from pathlib import Path

from sqlalchemy import create_engine, select, text
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from otel_replay import replayable, tool

engine = create_engine("sqlite:///shop.db")


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    state: Mapped[str]


@tool(skip=["session"])
def first_order(session):
    for number in range(60):  # More than the tape has room for
        session.execute(text("SELECT :filler"), {"filler": f"{number} " * 200}).all()
    return session.scalars(select(Order)).first()


@replayable
def service():
    import jwt  # Within the run, so the tape tells of it afterwards.

    key = "k" * 32
    user = jwt.decode(jwt.encode({"sub": "ann"}, key), key, ["HS256"])["sub"]
    Base.metadata.create_all(engine)
    with Session(engine) as session:
        session.add(Order(state="paid"))
        session.commit()
        first_order(session).state = "refunded"
        session.commit()
        state = session.scalar(select(Order.state))
    Path("receipt.txt").write_text(state)
    words = subprocess.run(["wc", "-c", "receipt.txt"], capture_output=True, text=True).stdout
    return [user, Path("receipt.txt").read_text(), words, os.environ.get("TZ")]
