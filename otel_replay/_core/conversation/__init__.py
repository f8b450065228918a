"""A model call in one form, whichever API it went through. What is not understood stays raw."""

from otel_replay._core.conversation.history import History, Seen
from otel_replay._core.conversation.messages import Message, Prompt, Reply, read_prompt, read_reply
from otel_replay._core.conversation.streams import reassemble

__all__ = [
    "History",
    "Message",
    "Prompt",
    "Reply",
    "Seen",
    "read_prompt",
    "read_reply",
    "reassemble",
]
