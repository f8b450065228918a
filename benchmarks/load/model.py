"""A stand-in model that is light enough for hundreds of connections, and never answers alike."""

import asyncio
import json
import random
import re
import threading

from benchmarks.server import completion
from benchmarks.text import passages

LATENCY = (0.02, 0.2)


async def read_message(reader: asyncio.StreamReader) -> tuple[bytes, bytes]:
    """The head and body of one HTTP message that states its length."""
    head = await reader.readuntil(b"\r\n\r\n")
    return head, await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))


def message(first_line: str, document: object) -> bytes:
    body = json.dumps(document).encode()
    head = f"{first_line}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n".encode() + body


async def _answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while True:
            _, body = await read_message(reader)
            await asyncio.sleep(random.uniform(*LATENCY))
            reply = completion(random.choice(passages()), prompt_tokens=len(body) // 4)
            writer.write(message("HTTP/1.1 200 OK", reply))
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


def start() -> str:
    passages()
    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(_answer, "127.0.0.1", 0, backlog=4096))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
