import json
import random

from tests.corpus.family import Family
from tests.support.servers import Reply


def chat(server, request):
    turn = server.model(request)
    calls = [{"function": {"name": c.name, "arguments": c.arguments}} for c in turn.calls]
    message = {"role": "assistant", "content": turn.text, "tool_calls": calls}
    reply = {"model": request.json["model"], "message": message, "done": True}
    if not request.json.get("stream"):
        return reply
    start = reply | {"message": {"role": "assistant", "content": ""}, "done": False}
    lines = (f"{json.dumps(each)}\n" for each in (start, reply))
    return Reply(lines, 200, {"Content-Type": "application/x-ndjson"})


FAMILY = Family(
    "ollama",
    ["ollama"],
    "ollama",
    "Parallel tools with `@tool`, streaming, the async client, embeddings, a history in `state=`",
    env={"OLLAMA_HOST": "{server}"},
    # The client has no loop and its calls have no ids: the application calls its own tools.
    not_tools=["track", "refund"],
    routes={
        "/api/chat": chat,
        "/api/embed": lambda server, request: {"embeddings": [[random.random() for _ in range(8)]]},
    },
)
