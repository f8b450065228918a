"""The visit of statements.py, as SQLAlchemy's ORM makes it."""

from datetime import datetime
from decimal import Decimal

from sqlalchemy import func, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column


class Base(DeclarativeBase):
    pass


class Customer(Base):
    __tablename__ = "customers"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    email: Mapped[str]
    plan: Mapped[str]
    visits: Mapped[int]


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    customer_id: Mapped[int]
    status: Mapped[str]
    total: Mapped[Decimal]
    placed_at: Mapped[datetime]


class Note(Base):
    __tablename__ = "notes"
    customer_id: Mapped[int] = mapped_column(primary_key=True)
    body: Mapped[str]


def serve(session: Session, who: int, note: str) -> None:
    """Five statements."""
    customer, theirs = session.get_one(Customer, who), Order.customer_id == who
    session.scalars(select(Order).where(theirs).order_by(Order.placed_at.desc()).limit(5)).all()
    session.scalar(select(func.count()).where(theirs, Order.status == "open"))
    session.add(Note(customer_id=who, body=note))
    customer.visits += 1
    session.flush()
