"""A Celery application in the shapes that teams give one. Its tasks are in another module."""

import os

import httpx
from celery import Celery, Task
from celery.signals import worker_process_init
from flask import Flask

web = Flask(__name__)
web.config["GREETING"] = "hello"
clients = {}


class InContext(Task):
    def __call__(self, *args, **kwargs):
        with web.app_context():
            return self.run(*args, **kwargs)


app = Celery("worker", broker=os.environ["BROKER"], backend=os.environ["BROKER"], include=["tasks"])


@worker_process_init.connect
def start(**_):
    import tracing  # noqa: F401

    clients["search"] = httpx.Client(base_url=os.environ["SERVER"], timeout=60, verify=False)


def look_up(what):
    return clients["search"].get("/look-up", params={"q": what}).json()["fresh"]
