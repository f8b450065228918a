"""`subprocess`, `os.system`, and the signals that a run sends to the processes that it started."""

import io
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from otel_replay._boundaries import outside
from otel_replay._core.errors import ignoring
from otel_replay._integrations.machine.askers import quietly, recording, who_asks
from otel_replay._integrations.machine.commands import (
    STREAMS,
    Child,
    given_back,
    is_command,
    stored,
)
from otel_replay._integrations.machine.pipes import Pipe
from otel_replay._integrations.machine.steps import Live, first_argument
from otel_replay._patch.declaration import Integration, Target
from otel_replay._patch.guard import caller
from otel_replay._run import Flow, passes_errors
from otel_replay._run.owner import site_of

_CHILD = "otel_replay_child"
_TEXT = ("text", "encoding", "errors", "universal_newlines")
# The parameters of `Popen._execute_child`.
_EXECUTE = """
    args executable preexec_fn close_fds pass_fds cwd env startupinfo creationflags shell
    p2cread p2cwrite c2pread c2pwrite errread errwrite
""".split()  # noqa: SIM905


def or_forbidden(path: str, describe: outside.Describe, layer: Callable[..., Any]) -> Target:
    """A process that is not recorded is a leak. `layer` gets the flow, if this one is."""
    forbid = outside.forbidden(path, describe).hook

    def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        asker = who_asks("processes")
        return layer(asker and asker.flow, partial(forbid, real), *args, **kwargs)

    return Target(path, hook, always=True)


def _ending(code: Any, stdout: Any, stderr: Any) -> dict[str, Any]:
    outputs = {"stdout": stored(stdout), "stderr": stored(stderr)}
    return {"exit_code": code} | {name: text for name, text in outputs.items() if text is not None}


def _outputs(answer: dict[str, Any], as_text: Any) -> tuple[Any, Any]:
    stdout, stderr = (given_back(answer.get(name), bool(as_text)) for name in STREAMS[1:])
    return stdout, stderr


def _run(real: Any, /, *args: Any, check: Any = False, **options: Any) -> Any:
    """The usual way to run a command is one step."""
    command: Any = args[0] if len(args) == 1 else None if args else options.get("args")
    if not is_command(command) or (asker := who_asks("processes")) is None:
        return real(*args, check=check, **options)
    piped = dict.fromkeys(STREAMS[1:], subprocess.PIPE) if options.get("capture_output") else {}
    child = Child(asker.flow, command, options | piped)
    live = Live(
        partial(real, *args, **options), lambda d: _ending(d.returncode, d.stdout, d.stderr)
    )
    given = {"input": _input(options.get("input")), "timeout": options.get("timeout")}
    answer = child.cross(asker.flow, "", live, **given)
    outputs = () if live.happened else _outputs(answer, any(map(options.get, _TEXT)))
    done = subprocess.CompletedProcess(command, answer["exit_code"], *outputs)
    return _checked(live.result if live.happened else done, check)


def _input(given: Any) -> Any:
    return stored(given) if isinstance(given, bytes | bytearray | memoryview) else given


@passes_errors
def _checked(done: Any, check: Any) -> Any:
    if check:
        done.check_returncode()
    return done


def _system(flow: Flow | None, real: Any, /, *args: Any, **kwargs: Any) -> Any:
    command = first_argument(args, kwargs)
    if flow is None or not is_command(command):
        return real(*args, **kwargs)
    child = Child(flow, command, {"shell": True})
    return child.cross(flow, "", lambda: {"status": real(*args, **kwargs)})["status"]


def _execute(flow: Flow | None, real: Any, popen: Any, /, *args: Any, **kwargs: Any) -> None:
    # gevent's Popen takes other arguments, and stays a leak. Its `run` is recorded.
    is_standard = hasattr(popen, "_close_pipe_fds")
    if flow is None or kwargs or not is_standard or not is_command(args[0]):
        real(popen, *args, **kwargs)
        return
    options = dict(zip(_EXECUTE, args, strict=False))
    ends = [int(options[name]) for name in _EXECUTE[-6:]]
    for name, end in zip(STREAMS, (ends[0], ends[3], ends[5]), strict=True):
        options[name] = subprocess.PIPE if getattr(popen, name) else None if end == -1 else end
    if not popen.stderr and ends[5] == ends[3] != -1:
        options["stderr"] = subprocess.STDOUT
    child = Child(flow, args[0], options | {"encoding": popen.encoding})
    live = Live(partial(real, popen, *args), lambda _: {"pid": popen.pid})
    popen.pid = int(child.cross(flow, "", live)["pid"])
    if not live.happened:
        popen._close_pipe_fds(*(options[name] for name in _EXECUTE[-6:]))
    child.has_pid(popen.pid)
    vars(popen)[_CHILD] = child
    for name in STREAMS:
        if (file := getattr(popen, name)) is not None:
            raw = getattr(buffered := getattr(file, "buffer", file), "raw", buffered)
            Pipe(flow, raw.fileno(), child, name).attach(raw)


def _on_a_child(layer: Callable[..., Any], even_if_ended: bool = False) -> Callable[..., Any]:
    def hook(real: Any, popen: Any, /, *args: Any, **kwargs: Any) -> Any:
        child = vars(popen).get(_CHILD)
        if popen.returncode is None or even_if_ended:
            if child is None and who_asks("processes"):
                what = f"the subprocess {outside.program(popen.args)}, which the run did not start"
                outside.reach(lambda: what, sys._getframe(1))
            elif flow := child and child.flow():
                return layer(
                    child, flow, partial(real, popen, *args, **kwargs), popen, args, kwargs
                )
        return real(popen, *args, **kwargs)

    return hook


def _step(action: str, parameter: str = "") -> Callable[..., Any]:
    def layer(child: Child, flow: Flow, do: Any, popen: Any, args: Any, kwargs: Any) -> Any:
        argument = first_argument(args, kwargs)
        given = {parameter: int(argument) if isinstance(argument, int) else argument}
        live = Live(do, lambda _: {"exit_code": popen.returncode})
        code = child.cross(flow, action, live, **(given if parameter else {}))["exit_code"]
        if live.happened:
            return live.result
        popen.returncode = code
        return None if action == "signal" else code

    return _on_a_child(layer)


def _communicate(child: Child, flow: Flow, do: Any, popen: Any, args: Any, kwargs: Any) -> Any:
    given = dict(zip(("input", "timeout"), args, strict=False)) | kwargs
    if isinstance(popen.stdin, io.IOBase):  # What waits in its buffer is input too.
        with ignoring(OSError, ValueError):
            popen.stdin.flush()
    live = Live(do, lambda outputs: _ending(popen.returncode, *outputs))
    sent = _input(given.get("input"))
    answer = child.cross(flow, "communicate", live, input=sent, timeout=given.get("timeout"))
    if live.happened:
        return live.result
    popen.returncode = answer["exit_code"]
    for file in filter(None, (popen.stdin, popen.stdout, popen.stderr)):
        quietly(file.close)
    return _outputs(answer, popen.text_mode)


def _by_number(action: str) -> Target:
    """On replay the number is the recorded one, and some process of this machine may have it."""

    def hook(real: Any, /, *args: Any, **kwargs: Any) -> Any:
        flow, are_numbers = recording("processes"), all(isinstance(each, int) for each in args)
        # A `Popen` that was dropped is reaped by its finalizer, or by the next one.
        if not (flow and args and are_numbers) or site_of(caller()).module == "subprocess":
            return real(*args, **kwargs)
        child = flow.run.opened.get(f"process {abs(args[0])}")
        given = {"pid": None if child else args[0], "with": int(args[1]) if args[1:] else None}
        if child is None:
            is_another = args[0] not in (0, -1, os.getpid(), -os.getpid())
            if not (is_another and action.startswith("kill") and who_asks("processes")):
                return real(*args, **kwargs)
            child = Child(flow, "another", {})
        return child.cross(flow, action, partial(real, *args), **given)

    return Target(f"os:{action}", hook, optional=True)


INTEGRATIONS = [
    Integration(
        "subprocess",
        [
            or_forbidden(
                "subprocess:Popen._execute_child",
                lambda _, args, *a, **k: outside.subprocess(args),
                _execute,
            ),
            Target("subprocess:run", _run),
            Target("subprocess:Popen.communicate", _on_a_child(_communicate, even_if_ended=True)),
            Target("subprocess:Popen.wait", _step("wait", "timeout")),
            Target("subprocess:Popen.poll", _step("poll")),
            Target("subprocess:Popen.send_signal", _step("signal", "number")),
        ],
        private=["subprocess:Popen._close_pipe_fds?"],
        acts_past_the_seal=True,
    ),
    Integration(
        "os", [or_forbidden("os:system", outside.subprocess, _system)], acts_past_the_seal=True
    ),
    Integration(
        "os",
        [_by_number(name) for name in ("kill", "killpg", "getpgid", "waitpid")],
        needs=["processes"],
        acts_past_the_seal=True,
    ),
]
