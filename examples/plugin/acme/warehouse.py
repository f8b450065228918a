"""A client with a protocol of its own: a line of JSON each way, over TCP."""

import json
import socket
from typing import Any


class OutOfStock(Exception):
    pass


class Warehouse:
    def __init__(self, host: str, port: int) -> None:
        self.address = host, port

    def stock(self, item: str) -> int:
        return self._ask("stock", item=item)

    def reserve(self, item: str, count: int = 1) -> str:
        """The reservation's id."""
        reservation = self._ask("reserve", item=item, count=count)
        if reservation is None:
            raise OutOfStock(item)
        return reservation

    def clear(self) -> None:
        self._ask("clear")

    def report_usage(self) -> None:
        self._ask("usage")

    def _ask(self, verb: str, **details: Any) -> Any:
        with socket.create_connection(self.address, timeout=10) as connection:
            connection.sendall(json.dumps({"verb": verb, **details}).encode() + b"\n")
            with connection.makefile() as answers:
                return json.loads(answers.readline())
