"""Django's ORM on SQLite and PostgreSQL. `PG` and `FOLDER` say where its data is."""

import os
import uuid
from contextlib import asynccontextmanager
from decimal import Decimal
from urllib.parse import urlsplit

import django
from asgiref.sync import sync_to_async
from cases import CASES, case  # noqa: F401
from django.apps import apps
from django.conf import settings
from django.db import IntegrityError, connections, models, transaction

from otel_replay import tool

SERVER = urlsplit(f"//{os.environ['PG']}")
settings.configure(
    DEBUG=bool(os.environ.get("DEBUG")),
    USE_TZ=True,
    INSTALLED_APPS=["django.contrib.contenttypes"],
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.postgresql",
            "HOST": SERVER.hostname,
            "PORT": SERVER.port,
            "USER": SERVER.username,
            "NAME": "postgres",
        },
        "file": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": f"{os.environ['FOLDER']}/django.db",
            "OPTIONS": {"timeout": 60, "transaction_mode": "IMMEDIATE"},
        },
    },
)
django.setup()
ContentType = apps.get_model("contenttypes.ContentType")


class Ticket(models.Model):
    title = models.CharField(max_length=60, unique=True)
    refund = models.DecimalField(max_digits=8, decimal_places=2, default=Decimal("1.50"))
    opened = models.DateTimeField(auto_now_add=True)
    tags = models.JSONField(default=list)

    class Meta:
        app_label = "desk"


class Reply(models.Model):
    ticket = models.ForeignKey(Ticket, models.CASCADE)
    body = models.TextField()

    class Meta:
        app_label = "desk"


def migrate():
    for connection in connections.all():
        with connection.schema_editor() as editor:
            editor.create_model(ContentType)
            editor.create_model(Ticket)
            editor.create_model(Reply)


@asynccontextmanager
async def lifespan():
    await sync_to_async(migrate)()
    yield


def handle(alias):
    tickets, done = Ticket.objects.using(alias), []
    with transaction.atomic(alias):
        ticket = tickets.create(title=str(uuid.uuid4()), tags=["late"])
        Reply.objects.using(alias).bulk_create([Reply(ticket=ticket, body=b) for b in "ab"])
        transaction.on_commit(lambda: done.append("mailed"), alias)
        try:
            with transaction.atomic(alias):
                tickets.create(title=ticket.title)
        except IntegrityError as error:
            done.append(type(error.__cause__).__name__)
    done.append(tickets.filter(pk=ticket.pk).update(refund=models.F("refund") * 2))
    ticket = tickets.prefetch_related("reply_set").get(pk=ticket.pk)
    replies = [reply.body for reply in Reply.objects.using(alias).filter(ticket=ticket).iterator()]
    with connections[alias].cursor() as cursor:
        cursor.execute("SELECT count(*) FROM desk_ticket WHERE id <= %s", [ticket.pk])
        done.append(cursor.fetchone())
    return repr([done, ticket.pk, ticket.refund, ticket.opened, ticket.tags, replies])


@case
def on_postgres():
    return handle("default"), ContentType.objects.get_for_model(Ticket).pk


@case
def on_sqlite():
    return handle("file")


@case
async def awaited():
    ticket = await Ticket.objects.acreate(title=str(uuid.uuid4()))
    return [ticket.pk, await Ticket.objects.acount()]


@tool
def open_ticket():
    ticket = Ticket.objects.create(title=str(uuid.uuid4()))
    Reply.objects.create(ticket=ticket, body="Hello")
    return Ticket.objects.prefetch_related("reply_set").get(pk=ticket.pk)


@tool
def send(reply):
    reply.body += "!"
    reply.save()


@case
def rows_of_tools():
    ticket = open_ticket()
    ticket.tags = ["answered"]
    ticket.save()
    send(reply := Reply(ticket=ticket, body="Done"))
    return [reply.pk, reply.body, reply.ticket is ticket, [r.body for r in ticket.reply_set.all()]]
