"""ORMs, on SQLite. Its function `act` shows a statement that ran twice."""

from importlib import import_module

import asyncpg
import django
import psycopg_pool
import sqlalchemy
from django.apps import apps
from django.conf import settings
from django.contrib import auth
from django.contrib.auth.hashers import make_password
from django.core import signing
from django.db import connection, transaction
from django.db.backends.signals import connection_created
from django.http import HttpRequest
from django.middleware.csrf import get_token
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from tests.patch.scenarios.data import HOST, PORT, refused
from tests.patch.scenarios.world import act

engine = sqlalchemy.create_engine("sqlite://", poolclass=sqlalchemy.NullPool)
sqlalchemy.event.listen(engine, "connect", lambda made, _: made.create_function("act", 0, act))


def teach(connection, **_):
    connection.connection.create_function("act", 0, act)


settings.configure(
    INSTALLED_APPS=[f"django.contrib.{name}" for name in ("auth", "contenttypes", "sessions")],
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    SECRET_KEY="only for tests",
    SESSION_FILE_PATH=".",
    DEBUG=True,
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "dj.db"}},
)
django.setup()
connection_created.connect(teach)
ContentType = apps.get_model("contenttypes.ContentType")
with connection.schema_editor() as editor:
    editor.create_model(ContentType)
connection.close()


class Base(DeclarativeBase):
    pass


class Word(Base):
    __tablename__ = "words"
    text: Mapped[str] = mapped_column(primary_key=True)


def use_sqlalchemy():
    query = sqlalchemy.select(Word).from_statement(sqlalchemy.text("SELECT act() AS text"))
    with Session(engine) as session, session.begin():
        return session.scalar(query).text


def _log_in():
    user = auth.get_user_model()(password=make_password("word"))
    user.get_session_auth_hash(), get_token(HttpRequest())
    for name in ("cache", "cached_db", "db", "file"):
        import_module(f"django.contrib.sessions.backends.{name}").SessionStore().delete()
    return user.check_password(signing.loads(signing.dumps("word")))


def use_django():
    assert _log_in()
    vars(connection.features).pop("supports_json_field", None)
    try:
        ContentType.objects.get_for_model(ContentType)
        with transaction.atomic(), connection.cursor() as cursor:
            return cursor.execute(
                "SELECT act()"
            ).fetchone(), connection.features.supports_json_field
    finally:
        connection.close()


async def use_asyncpg():
    try:
        await asyncpg.connect(host=HOST, port=PORT, user="test")
    except OSError as error:
        return type(error).__name__


def use_psycopg_pool():
    pool = psycopg_pool.ConnectionPool(f"host={HOST} port={PORT}", open=False)
    return refused(pool.getconn)
