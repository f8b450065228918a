"""A Flask service with one route for each thing that the middleware must leave as it is."""

import os
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
import tracing  # noqa: F401
from flask import Flask, Response, abort, request, stream_with_context

from otel_replay import ReplayWSGIMiddleware

client = httpx.Client(base_url=os.environ["SERVER"], timeout=60, verify=False)


def look_up(what):
    return client.get("/look-up", params={"q": what}).json()["fresh"]


def create_app():
    app = Flask(__name__)
    app.wsgi_app = ReplayWSGIMiddleware(app.wsgi_app, routes=["/run/*", "POST /threads/<name>"])

    @app.post("/threads/<name>")
    def chat(name):
        found = look_up(request.json["prompt"])
        time.sleep(0.01)
        return {"thread": name, "found": found, "id": uuid.uuid4(), "greeting": "hello"}

    @app.get("/run/stream")
    def stream():
        def events():
            for word in request.args["words"].split():
                yield f"data: {look_up(word)}\n\n"
            yield "data: done\n\n"

        response = Response(stream_with_context(events()), mimetype="text/event-stream")
        response.call_on_close(lambda: look_up("afterwards"))
        return response

    @app.get("/run/endless")
    def endless():
        def ticks():
            while True:
                yield f"data: {uuid.uuid4()}\n\n"
                time.sleep(0.02)

        return Response(ticks(), mimetype="text/event-stream")

    @app.get("/run/broken")
    def broken():
        def half():
            yield look_up("half")
            raise LookupError("no second half")

        return Response(half())

    @app.get("/run/parallel")
    def parallel():
        with ThreadPoolExecutor(3) as pool:
            return list(pool.map(look_up, "abc"))

    @app.post("/run/upload")
    def upload():
        return {"note": request.get_json()["note"]}

    @app.post("/run/file")
    def file():
        return {"size": len(request.files["file"].read()), "fields": sorted(request.form)}

    @app.post("/run/login")
    def login():
        if request.headers["Authorization"] != f"Bearer {os.environ['SERVICE_TOKEN']}":
            abort(401)
        return {"user": request.form["user"], "page": request.args["page"]}

    @app.get("/run/crash")
    def crash():
        raise ValueError(look_up("crash"))

    @app.get("/health")
    def health():
        return "well"

    return app
