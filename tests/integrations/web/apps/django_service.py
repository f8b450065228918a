"""The Flask service's routes in Django, with settings, views and URLs in one file."""

import json
import os
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
import tracing  # noqa: F401
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse, JsonResponse, StreamingHttpResponse
from django.urls import path
from django.views import View

from otel_replay import ReplayWSGIMiddleware

settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["127.0.0.1"],
    SECRET_KEY="only for tests",
    MIDDLEWARE=["django.middleware.common.CommonMiddleware"],
)
client = httpx.Client(base_url=os.environ["SERVER"], timeout=60, verify=False)


def look_up(what):
    return client.get("/look-up", params={"q": what}).json()["fresh"]


def chat(request, name):
    found = look_up(json.loads(request.body)["prompt"])
    time.sleep(0.01)
    return JsonResponse({"thread": name, "found": found, "id": uuid.uuid4(), "greeting": "hello"})


def stream(request):
    def events():
        for word in request.GET["words"].split():
            yield f"data: {look_up(word)}\n\n"
        yield "data: done\n\n"

    return StreamingHttpResponse(events(), content_type="text/event-stream")


def endless(request):
    def ticks():
        while True:
            yield f"data: {uuid.uuid4()}\n\n"
            time.sleep(0.02)

    return StreamingHttpResponse(ticks(), content_type="text/event-stream")


def broken(request):
    def half():
        yield look_up("half")
        raise LookupError("no second half")

    return StreamingHttpResponse(half())


class Parallel(View):
    def get(self, request):
        with ThreadPoolExecutor(3) as pool:
            return JsonResponse(list(pool.map(look_up, "abc")), safe=False)


def upload(request):
    return JsonResponse({"note": json.load(request)["note"]})


def file(request):
    return JsonResponse({"size": len(request.FILES["file"].read()), "fields": sorted(request.POST)})


def login(request):
    if request.headers["Authorization"] != f"Bearer {os.environ['SERVICE_TOKEN']}":
        return HttpResponse(status=401)
    return JsonResponse({"user": request.POST["user"], "page": request.GET["page"]})


def crash(request):
    raise ValueError(look_up("crash"))


urlpatterns = [
    path("threads/<name>", chat),
    path("run/parallel", Parallel.as_view()),
    path("health", lambda request: HttpResponse("well")),
    *(
        path(f"run/{view.__name__}", view)
        for view in (stream, endless, broken, upload, file, login, crash)
    ),
]
application = ReplayWSGIMiddleware(
    get_wsgi_application(), routes=["/run/*", "POST /threads/<name>"]
)
