"""An agent through which secrets pass in every way that we know of."""

import json
import os
from dataclasses import dataclass

import httpx
import openai

from otel_replay import ReplaySpanProcessor, flag, replayable, tool

SERVER = os.environ["SERVER"]
WRONG_PERSON = "CHANGED" in os.environ


def secret(name):
    """Replay has none of them, as a laptop has none."""
    return os.environ.get(f"MADE_UP_{name.upper()}", "placeholder")


@dataclass
class Account:
    user: str
    password: str


@tool
def log_in(user, password):
    return {"user": user, "access_token": secret("result"), "max_tokens": 512}


@tool
def account():
    return Account("ada", secret("field"))


@tool
def query():
    raise ConnectionError(f"no route to postgres://app:{secret('exception')}@db.example.com/app")


@tool
def note(text):
    return len(text) > 0


@replayable
def in_http():
    with httpx.Client(base_url=SERVER, cookies={"session": secret("cookie")}) as client:
        headers = {"Authorization": f"Bearer {secret('bearer')}", "X-Api-Key": secret("header")}
        client.get("/a", headers=headers, params={"api_key": secret("query"), "page": 2})
        client.post("/b", data={"client_secret": secret("form")})
        client.post("/c", json={"nested": json.dumps({"password": secret("json")})})
        client.post("/d", data={"token": secret("multipart")}, files={"file": b"\0\1"})
        return sorted(client.get("/granted").json())


@replayable
def in_tools():
    token = log_in("ada", secret("positional"))["access_token"]
    note(f"the bare value {token} again")
    flag(f"saw {token}")
    return account().user


@replayable
def in_an_exception():
    query()


@replayable
def in_a_streamed_tool_call():
    tools = [{"type": "function", "function": {"name": "log_in"}}]
    messages = [{"role": "user", "content": "Log me in."}]
    with openai.OpenAI() as client:
        stream = client.chat.completions.create(
            model="small", messages=messages, tools=tools, stream=True, max_tokens=64
        )
        deltas = [chunk.choices[0].delta for chunk in stream if chunk.choices]
    pieces = [delta.tool_calls[0].function.arguments for delta in deltas if delta.tool_calls]
    return log_in(**json.loads("".join(pieces)))["user"]


@replayable
def in_arguments(prompt, api_key):
    return note(prompt)


@tool
def customers():
    return [
        {"email": f"{secret(name)}@example.com", "ssn": f"{name}{secret('ssn')}"}
        for name in ("first", "second")
    ]


@tool
def ticket():
    return f"ACME-{secret('pattern')} is about Falcon"


@tool
def mail(to):
    return "sent"


@replayable
def by_the_users_rules():
    note(f"{ticket()}, and so is this: Falcon")
    return mail(customers()[0]["email"])


@replayable
def mails_the_wrong_person():
    return mail(customers()[WRONG_PERSON]["email"])


def hide(text):
    return text.replace("Falcon", "[PROJECT]")


CASES = {
    "in_arguments": (
        in_arguments,
        lambda: in_arguments(f"Use ghp_{secret('format') * 2}, please", secret("argument")),
    )
}

if WRONG_PERSON:  # As the application's own start-up would, which supplies the function.
    ReplaySpanProcessor(redact=hide)
