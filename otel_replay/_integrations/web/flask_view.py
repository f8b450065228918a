"""A Flask view that is itself `@replayable`. Its request is to it what a job is to a task."""

import gc
import sys
from collections.abc import Callable, Iterable
from typing import Any

from otel_replay._core.tape import Tape
from otel_replay._integrations.kinds import WorkerKind
from otel_replay._integrations.web.wsgi.body import Input
from otel_replay._integrations.web.wsgi.environ import describe_request, rebuild_environ
from otel_replay._patch.declaration import Integration
from otel_replay._run import current
from otel_replay._run.entry import MARK, Entry

_BEGAN_EARLIER = (
    "Flask had read the body, or filled g or the session, before the view was called. Record the "
    "whole request: app.wsgi_app = ReplayWSGIMiddleware(app.wsgi_app, routes=[...])."
)


def _running(entry: Entry) -> dict[str, Any] | None:
    flask = sys.modules["flask"]
    if not flask.has_request_context():
        return None
    context = flask.globals.request_ctx._get_current_object()
    request = context.request
    if getattr(context.app.view_functions.get(request.endpoint), MARK, None) is not entry:
        return None
    # To ask for the session would mark it as used, and add a header to the response.
    session = vars(context).get("_session", vars(context).get("session"))
    began_earlier = "stream" in vars(request) or vars(flask.g._get_current_object()) or session
    if began_earlier and (flow := current()):
        flow.run.note(_BEGAN_EARLIER, "context")
    request.environ["wsgi.input"] = Input.of(request.environ)
    return {"endpoint": request.endpoint, "request": describe_request(request.environ)}


def _is_app(held: Any) -> bool:
    return issubclass(type(held), sys.modules["flask"].Flask)


def _views_in(held: Any) -> Iterable[Any]:
    return held.view_functions.values() if _is_app(held) else ()


def _perform(stored: dict[str, Any], tape: Tape, body: Callable[[], None]) -> None:
    # A blueprint's view knows nothing of its application.
    for app in filter(_is_app, gc.get_objects()):
        if stored["endpoint"] in getattr(app, "view_functions", ()):
            with app.request_context(rebuild_environ(stored["request"], tape)):
                return body()
    raise LookupError("no Flask application has this view: name it with --app")


KINDS = [WorkerKind(module="flask.app", running=_running, perform=_perform, functions_in=_views_in)]
# Nothing is patched, but a replay reads these names.
INTEGRATIONS = [
    Integration(
        "flask.app",
        [],
        versions="flask>=3,<4",
        private=["werkzeug.local:LocalProxy._get_current_object"],
        needs=["replay"],
    )
]
