"""Runs examples/support as production would, from site-packages, and sends it a day's traffic."""

import json
import random
import secrets
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import jwt
from psycopg.conninfo import conninfo_to_dict

from tests.services.fixtures import eventually
from tests.services.postgres import postgres
from tests.services.redis import redis_server
from tests.support.app import App
from tests.support.servers import Call, Reply, Server, Turn, fresh

EXAMPLE = Path(__file__).parents[2] / "examples/support"
JWT_SECRET, DATABASE_PASSWORD = secrets.token_hex(24), secrets.token_hex(12)
PATIENCE = 240


class Model(Server):
    """It calls both tools at once for a refund, and fails at the first summary."""

    def __init__(self):
        super().__init__(self.think)
        self.routes["/v1/embeddings"] = self.embed
        self.failures = [Reply({"error": {"message": "Overloaded."}}, 503)]

    def embed(self, request):
        vector = [random.random() for _ in range(request.json["dimensions"])]
        return {"data": [{"index": 0, "embedding": vector}], "model": "small"}

    def think(self, request):
        *_, last = request.json["messages"]
        if last["role"] == "user" and last["content"].startswith("Refund"):
            order = int(last["content"].split()[-1])
            return Turn(calls=[Call("ListOrders", {}), Call("Refund", {"order_id": order})])
        return Turn(f"The answer is {fresh()} today.")

    def answer(self, request):
        if not request.json.get("stream") and self.failures:
            return self.failures.pop()
        return super().answer(request)


class Traffic:
    """Each request has a name, and a trace of its own."""

    def __init__(self, client, tokens):
        self.client, self.tokens = client, tokens
        self.traces, self.responses = {}, {}

    def ask(self, name, token, method, path, status=200, **how):
        self.traces[name] = secrets.token_hex(16)
        parent = f"00-{self.traces[name]}-{secrets.token_hex(8)}-01"
        headers = {"traceparent": parent, "authorization": f"Bearer {token}"}
        self.responses[name] = response = self.client.request(method, path, headers=headers, **how)
        assert response.status_code == status, (name, response.text)
        return response

    def complaint(self, number):
        def ask(name, *request, **how):
            return self.ask(f"{name} {number}", self.tokens[number - 1], *request, **how)

        new = {"reference": f"web-{number}", "subject": "My kettle leaks ☕"}
        ticket = f"/tickets/{ask('open', 'POST', '/tickets', 201, json=new).json()['id']}"
        ask("question", "POST", f"{ticket}/messages", json={"text": "Is there a warranty?"})
        ask("refund", "POST", f"{ticket}/messages", json={"text": f"Refund order {number}"})
        ask("attach", "POST", f"{ticket}/attachments", 201, files={"file": b"a\n\xff\n" * number})
        ask("close", "POST", f"{ticket}/close", 202)
        return ticket

    def day(self, is_archived):
        with ThreadPoolExecutor(3) as pool:
            ticket, *_ = pool.map(self.complaint, (1, 2, 3))
        eventually(is_archived, PATIENCE)
        staff, other = self.tokens[:2]
        expired = jwt.encode({"sub": "1", "exp": time.time() - 9}, JWT_SECRET)
        again = {"reference": "web-1", "subject": "Again"}
        requests = [
            ("show", staff, "GET", ticket, 200, {}),
            ("transcript", staff, "GET", f"{ticket}/transcript", 200, {}),
            ("report", staff, "GET", "/reports/tickets", 200, {}),
            ("duplicate", staff, "POST", "/tickets", 409, {"json": again}),
            ("another's", other, "GET", ticket, 404, {}),
            ("expired", expired, "GET", ticket, 401, {}),
        ]
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda each: self.ask(*each[:-1], **each[-1]), requests))


@contextmanager
def _process(app, name, command, **how):
    with (app.folder.parent / f"{name}.log").open("w") as log:
        how |= {"cwd": app.folder, "env": app.env, "stdout": log, "stderr": log}
        process = subprocess.Popen([sys.executable, "-m", *command.split()], **how)
    try:
        yield
    finally:
        process.terminate()
        process.wait(PATIENCE)


def _database_url(driver, folder, stack):
    if driver == "aiosqlite":
        return f"sqlite+aiosqlite:///{folder}/support.db?timeout={PATIENCE}"
    where = "{host}:{port}/{dbname}".format(**conninfo_to_dict(stack.enter_context(postgres())))
    return f"postgresql+{driver}://test:{DATABASE_PASSWORD}@{where}"


def _install(site):
    shutil.copytree(EXAMPLE / "support", site / "support")
    (info := site / "support-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: support\nVersion: 1.0\n")
    (info / "RECORD").write_text("support/__init__.py,,\n")


def record(folder, driver, collector):
    """Afterwards every service has stopped, and nothing is left in `folder`."""
    app, data = App(folder), folder / "data"
    data.mkdir(parents=True)
    _install(folder / "site-packages")
    with ExitStack() as stack:
        app.env |= stack.enter_context(Model()).env | {
            "PYTHONPATH": str(folder / "site-packages"),
            "SUPPORT_DATABASE_URL": _database_url(driver, data, stack),
            "SUPPORT_REDIS_URL": stack.enter_context(redis_server()),
            "SUPPORT_JWT_SECRET": JWT_SECRET,
            "SUPPORT_DATA_DIR": str(data),
            "SUPPORT_MODEL": "the-model-of-production",
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector,
            "OTEL_BSP_EXPORT_TIMEOUT": f"{PATIENCE}000",
            "OTEL_RESOURCE_ATTRIBUTES": f"deployment.environment.name={driver}",
        }
        tokens = json.loads((seeded := app.run("-m", "support.seed")).out or seeded.err)
        worker = "celery -A support.worker worker -c 2 --without-mingle -l INFO"
        stack.enter_context(_process(app, "worker", worker))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            url, number = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
            api = f"uvicorn support.api:app --fd {number}"
            stack.enter_context(_process(app, "api", api, pass_fds=[number]))
        client = stack.enter_context(httpx.Client(base_url=url, timeout=PATIENCE))
        assert client.get("/health").json() == "well"
        traffic = Traffic(client, tokens)
        traffic.day(lambda: (folder.parent / "worker.log").read_text().count(" succeeded ") == 3)
    shutil.rmtree(folder)
    return traffic
