"""What a command line asks of each replay."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from otel_replay._cli.app import AppError, import_object
from otel_replay._core.tape import Tape
from otel_replay._core.text import printable
from otel_replay._replay.options import BadOption, Options, Report
from otel_replay._replay.what_if import WhatIf, Written


@dataclass(frozen=True)
class Plan:
    """Plain text throughout, so that it can go to another process."""

    app: str | None = None
    arguments: Mapping[str, str] = field(default_factory=dict)
    enter: Sequence[str] = ()
    ignore: Sequence[str] = ()
    answers: Mapping[str, str] = field(default_factory=dict)
    supply: Mapping[str, str] = field(default_factory=dict)
    clock: str | None = None

    def replay(self, tape: Tape, entry: Callable[..., Any], **hooks: Any) -> Report:
        arguments = {name: import_object(target) for name, target in self.arguments.items()}
        options = Options(arguments, ignore=self.ignore, enter=self.enter, **hooks)
        what_if = WhatIf(_written(self.answers), _written(self.supply), self.clock)
        try:
            return what_if.replay(tape, entry, options)
        except (TypeError, BadOption) as error:
            raise AppError(printable(error)) from None


def _written(texts: Mapping[str, str]) -> dict[str, Written]:
    return {name: Written(text) for name, text in texts.items()}
