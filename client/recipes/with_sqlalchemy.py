"""The recipe for SQLAlchemy in docs/orms.md. The sequence `orders` starts past 2^53."""

import os

import ticketd
from sqlalchemy import BigInteger, create_engine, func, insert, select
from sqlalchemy.exc import DataError
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column


class Base(DeclarativeBase):
    pass


orders = ticketd.Client().counter("orders")


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False, default=orders.next)
    item: Mapped[str]


class Narrow(Base):
    __tablename__ = "narrow"
    id: Mapped[int] = mapped_column(primary_key=True, default=orders.next)


engine = create_engine(os.environ["DATABASE_URL"].replace("postgres://", "postgresql+psycopg://"))
Base.metadata.create_all(engine)
with Session(engine) as session:
    order = Order(item="one")
    session.add(order)
    session.flush()
    assert order.id == 2**53 + 1
    session.execute(insert(Order), [{"item": "many"}] * 100)
    assert session.scalar(select(func.count()).where(Order.id >= order.id)) == 101

    session.add(Narrow())
    try:
        session.flush()
    except DataError as error:
        assert "out of range" in str(error)
    else:
        raise AssertionError("a column without BigInteger took a large ID")
