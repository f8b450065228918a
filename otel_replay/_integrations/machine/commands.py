"""A process that a run has started, and the form in which its command is compared."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Mapping
from typing import Any

from otel_replay._boundaries import outside
from otel_replay._core.calls import Call, Label
from otel_replay._integrations.machine.askers import as_bytes, name_of, readable, word_of
from otel_replay._integrations.machine.descriptors import watched
from otel_replay._integrations.machine.variables import given_to_a_process
from otel_replay._run import Flow, at_boundary, passes_errors
from otel_replay._run.collection import collecting

_NEEDS_QUOTES = re.compile(r"""[\s'"]|^$""")
_WAYS = {subprocess.PIPE: "pipe", subprocess.STDOUT: "stdout", subprocess.DEVNULL: "nothing"}
STREAMS = ("stdin", "stdout", "stderr")
# A password on a pipe has no name beside it. The command says that it is one.
_GIVES_A_PASSWORD = re.compile(r"(?i)(?:token|password|secret|api[-_]?key)\b|\bsecrets/")
_TAKES_A_PASSWORD = re.compile(
    r"--(?:pass\w*-(?:stdin|fd)|with-token)\b|-pass(?:in|out)? stdin|\bsudo -\w*S|\b(?:ch)?passwd$"
)


class Child:
    def __init__(self, flow: Flow, args: Any, options: Mapping[str, Any]) -> None:
        """`options` are those of `Popen`."""
        self.run, self.pid = flow.run, 0
        is_one = isinstance(args, str | bytes | os.PathLike)
        words = list(map(word_of, [args] if is_one else args))
        # As one line: redaction knows where a password stands in one.
        self.command = words[0] if is_one else " ".join(map(_quoted, words))
        first = next((w for w in (self.command.split() if is_one else words) if "=" not in w), "")
        self.name = "python" if first == sys.executable else os.path.basename(first)[:60]
        encoding = str(options.get("encoding") or "utf-8").lower()
        more = {
            "shell": bool(options.get("shell")),
            "executable": name_of(options.get("executable")),
            "cwd": name_of(options.get("cwd")),
            "env": given_to_a_process(flow, options.get("env")),
            "own_env": options.get("env") is not None,
            "encoding": encoding not in ("utf-8", "utf8", "utf_8") and encoding,
            **{name: self._way(name, options.get(name)) for name in STREAMS},
        }
        self.described = {name: value for name, value in more.items() if value}

    def _way(self, stream: str, given: Any) -> Any:
        if given is None or (isinstance(given, int) and given in _WAYS):
            return _WAYS.get(given or 0, "")
        if file := watched(self.run, _descriptor(given)):
            file.lend()
            if stream == "stdin" and (written := file.unnamed_content()):
                return self._hidden(written)
        return "file"

    def _hidden(self, given: Any) -> Any:
        return {"password": given} if _TAKES_A_PASSWORD.search(self.command) else given

    def has_pid(self, pid: int) -> None:
        self.pid = pid
        self.run.opened[f"process {pid}"] = self

    def flow(self) -> Flow | None:
        """Another run's replay would not have this process."""
        flow = at_boundary()
        if flow is None or flow.mode == "opaque" or collecting():
            return None
        if flow.run is not self.run:
            outside.reach(lambda: f"the subprocess {self.name} of an earlier run", sys._getframe(1))
            return None
        return flow

    def call(self, action: str, **given: Any) -> Call:
        """Without an `action`, the call that starts it."""
        name = f"{self.name} {action}".strip()
        label = Label("process", target=name, kind="internal")
        given = {"command": self.command, **({} if action else self.described), **given}
        given = {key: value for key, value in given.items() if value is not None}
        if "input" in given:
            given["input"] = self._hidden(given["input"])
        call = Call(
            "process", name, given, label=label, opaque=True, expendable=True, has_paths=True
        )
        # With a second word, only an output that looks like a password is taken for one.
        call.called = "password:output" if _GIVES_A_PASSWORD.search(self.command[:500]) else None
        return call

    @passes_errors
    def cross(self, flow: Flow, action: str, live: Callable[[], Any], **given: Any) -> Any:
        crossing = flow.run.open(flow, call := self.call(action, **given))
        try:
            return labelled(call, crossing.step(live))
        finally:
            crossing.close()


def labelled(call: Call, answer: Any) -> Any:
    """Gives the span what OpenTelemetry's conventions ask of a command."""
    if call.label and isinstance(answer, dict):
        known = {"process.pid": answer.get("pid"), "process.exit.code": answer.get("exit_code")}
        more = {key: value for key, value in known.items() if value is not None}
        call.label.attributes = {**call.label.attributes, **more}
        call.label.content = {"process.executable.name": call.name.partition(" ")[0]}
    return answer


def _quoted(word: str) -> str:
    """Less often than `shlex`, which would quote a placeholder and not the secret that it hides."""
    return "'{}'".format(word.replace("'", "'\\''")) if _NEEDS_QUOTES.search(word) else word


@passes_errors
def _descriptor(given: Any) -> Any:
    return given if isinstance(given, int) else given.fileno()


def is_command(args: Any) -> bool:
    """An iterator would be used up, and anything else is for the real function to refuse."""
    return isinstance(args, str | bytes | os.PathLike | list | tuple)


def stored(output: Any) -> Any:
    return output if output is None or isinstance(output, str) else readable(bytes(output))


def given_back(output: Any, as_text: bool) -> Any:
    if output is None or (as_text and isinstance(output, str)):
        return output
    return as_bytes(output).decode(errors="replace") if as_text else as_bytes(output)
