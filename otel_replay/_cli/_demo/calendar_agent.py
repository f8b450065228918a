"""A calendar agent with a bug that shows only now and then.

All that it does for otel-replay is to wear @replayable and @tool.
"""

import json
import os
import random
from dataclasses import asdict, dataclass
from datetime import date, datetime, time, timedelta, timezone
from typing import Any

import httpx

from otel_replay import replayable, tool


@dataclass
class Meeting:
    id: str
    title: str
    start: datetime
    """In the time zone of whoever saved it last."""
    chair: str


@replayable
def run_agent(user: str, request: str, base_url: str, model: str) -> str:
    now = datetime.now().astimezone()
    messages: list[dict[str, Any]] = [
        {"role": "system", "content": f"You keep a calendar. Today is {now:%A %Y-%m-%d}."},
        {"role": "user", "content": request},
    ]
    found: dict[str, Meeting] = {}
    for _ in range(6):
        reply = ask_model(base_url, model, messages)
        if not reply.get("tool_calls"):
            return str(reply.get("content") or "")
        messages.append(reply)
        for call in reply["tool_calls"]:
            try:
                answer = use_tool(call["function"], user, now, found)
            except (LookupError, TypeError, ValueError) as error:
                answer = {"error": f"{error!r}. Check the tool's name and arguments."}
            content = json.dumps(answer, default=str)
            messages.append({"role": "tool", "tool_call_id": call.get("id"), "content": content})
    return "Sorry, I could not finish that."


def use_tool(function: dict[str, Any], user: str, now: datetime, found: dict[str, Meeting]) -> Any:
    given = function["arguments"]
    arguments = json.loads(given) if isinstance(given, str) else given
    match function["name"]:
        case "find_meeting":
            meeting = find_meeting(user, arguments["title"])
            found[meeting.id] = meeting
            return asdict(meeting)
        case "move_meeting":
            meeting = found[arguments["meeting_id"]]
            day = resolve_day(str(arguments["day"]), now, meeting)
            return asdict(move_meeting(meeting.id, day.isoformat()))
        case "send_email":
            return send_email(arguments["to"], arguments["text"])
    raise LookupError(function["name"])


def resolve_day(day: str, now: datetime, meeting: Meeting) -> date:
    if day.strip().lower() == "tomorrow":
        today = now.astimezone(meeting.start.tzinfo).date()
        return today + timedelta(days=1)
    return date.fromisoformat(day[:10])


def ask_model(base_url: str, model: str, messages: list[dict[str, Any]]) -> dict[str, Any]:
    response = CLIENT.post(
        f"{base_url}/chat/completions",
        headers={"Authorization": f"Bearer {KEY}"} if KEY else {},
        json={"model": model, "messages": messages, "tools": TOOLS},
    )
    return dict(response.raise_for_status().json()["choices"][0]["message"])


def describe(name: str, purpose: str, **parameters: str) -> dict[str, Any]:
    fields = {each: {"type": "string", "description": text} for each, text in parameters.items()}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    function = {"name": name, "description": purpose, "parameters": schema}
    return {"type": "function", "function": function}


KEY = os.environ.get("OPENAI_API_KEY", "").strip()
CLIENT = httpx.Client(timeout=120)
TOOLS = [
    describe("find_meeting", "Look a meeting up.", title="Its title."),
    describe(
        "move_meeting",
        "Move a meeting. The answer says who chairs it on the new day.",
        meeting_id="The id that find_meeting gave.",
        day="'tomorrow', or a date as YYYY-MM-DD.",
    ),
    describe("send_email", "Send an email.", to="The address.", text="The message."),
]

# The tools. They stand for a shared calendar and a mail server, and touch nothing real.

CHAIRS = ["ana", "bo", "cy", "dee", "eli", "fay", "gus"]  # One for each day of the week.
OFFICES = {"Pago Pago": -11, "Lagos": 1, "Tokyo": 9, "Apia": 13}
MEETINGS: dict[str, Meeting] = {}


@tool
def find_meeting(user: str, title: str) -> Meeting:
    meeting_id = f"review-{user}"
    if meeting_id not in MEETINGS:
        meeting = save(meeting_id, date.today() + timedelta(days=4))
        if office := random.choice([*OFFICES, None, None, None]):  # A colleague edited it since.
            zone = timezone(timedelta(hours=OFFICES[office]), office)
            meeting.start = meeting.start.astimezone(zone)
    return MEETINGS[meeting_id]


@tool
def move_meeting(meeting_id: str, day: str) -> Meeting:
    return save(meeting_id, date.fromisoformat(day))


@tool
def send_email(to: str, text: str) -> str:
    return f"Sent to {to}."


def save(meeting_id: str, day: date) -> Meeting:
    start = datetime.combine(day, time(10)).astimezone()
    chair = f"{CHAIRS[day.weekday()]}@example.com"
    MEETINGS[meeting_id] = Meeting(meeting_id, "Design review", start, chair)
    return MEETINGS[meeting_id]
