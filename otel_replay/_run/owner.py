"""Whose code is running: the application's, a library's, plumbing or a debugger's.

Production runs a wheel and the laptop a checkout, and both must give the same answer. So it rests
on exact package names: the tables here, and the two lists on the tape that `Owner` keeps.
"""

import os
import sys
from collections.abc import Iterable, Mapping
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from types import CodeType, FrameType, ModuleType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from otel_replay._core.text import words
from otel_replay._run.distribution import shipped_with
from otel_replay._run.stacks import caller_of, outward

if TYPE_CHECKING:
    from otel_replay._core.tape import Tape

Role = Literal["code", "through", "scheduling", "plumbing", "debugger"]
Exemption = Literal["harmless", "telemetry", ""]

# Helpers that read on behalf of their caller.
_THROUGH = words("""
    _pydatetime _strptime attr attrs calendar copy dataclasses datetime dateutil email freezegun
    functools pydantic pydantic_core random secrets time_machine uuid wrapt
""")
# These keep the deadlines that decide whether a wait times out.
_SCHEDULING = words("""
    anyio asyncio concurrent contextlib nest_asyncio queue threading uvloop
""")
_PLUMBING = words("""
    _pytest aiohappyeyeballs aiohttp cProfile cmd coverage ddtrace gevent grpc h11 h2 http httpcore
    httpcore2 httpx httpx2 importlib llvmlite logging loguru multiprocessing numba opentelemetry
    otel_replay profile requests selectors sentry_sdk socket ssl structlog subprocess tempfile tqdm
    urllib urllib3 zipimport
""")
_DEBUGGERS = words("""
    IPython _pydev_bundle _pydevd_bundle _pydevd_frame_eval _pydevd_sys_monitoring bdb code debugpy
    ipdb ipykernel pdb pdbp pdbpp pudb pydevconsole pydevd pydevd_file_utils pydevd_tracing
    remote_pdb web_pdb
""")
_ROLES: dict[str, Role] = {
    **dict.fromkeys(_THROUGH, "through"),
    **dict.fromkeys(_SCHEDULING, "scheduling"),
    **dict.fromkeys(_PLUMBING, "plumbing"),
    **dict.fromkeys(_DEBUGGERS, "debugger"),
}
# These draw an id for each request, for a header that is neither stored nor compared.
_SDK_CLIENTS = ("openai._base_client", "anthropic._base_client")
# These wrap the application's calls to threading and asyncio, and are not who makes them.
WRAPPERS = (
    *("otel_replay.", "sentry_sdk.integrations.", "opentelemetry.instrumentation."),
    *("ddtrace.contrib.", "ddtrace.internal.wrapping.", "ddtrace.profiling."),
)
_PROBES = ("platform", "ctypes.util", "uuid")
_EXPORTERS = (
    *("opentelemetry.exporter.", "opentelemetry.sdk.", "agents.tracing.processors."),
    *("langsmith.client.", "langsmith._internal."),
    *("sentry_sdk.transport.", "sentry_sdk.spotlight.", "ddtrace.internal.writer."),
    *("ddtrace.internal.telemetry.", "ddtrace.internal.remoteconfig.", "ddtrace.internal.agent."),
    *("ddtrace.llmobs._writer.", "ddtrace.vendor.dogstatsd."),
)
_WAKING_A_LOOP = frozenset({"_write_to_self", "socketpair", "_fallback_socketpair"})
# It wraps the application's own calls to start a process.
_DEBUGGERS_WRAPPERS = "_pydev_bundle.pydev_monkey"
# Further down, a debugger is only what launched the program.
_DEBUGGER_DEPTH = 8
# Below these frames lies the event loop or the thread's start, which say nothing of the caller.
_FLOORS = frozenset({"Handle._run", "Watched.__call__", "Job.run", "Thread._bootstrap_inner"})
# These call a job's function, which may itself be the clock, a draw or a sleep.
_CALL_A_JOB = frozenset(
    {"executors:_submit.work", "anyio:_run_sync.<lambda>", "thread_pool:_as_job.run.<lambda>"}
)
_REPLAY_BEGINS = ("playing:_play", "__init__:run_replay")
_SUSPENDABLE = CO_COROUTINE | CO_ASYNC_GENERATOR | CO_GENERATOR
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_MOST_SITES = 50_000


class Site(NamedTuple):
    """A function, as far as its code alone tells."""

    key: str
    """The same on every machine, and whether or not the module is `__main__`."""
    package: str
    role: Role
    module: str = ""
    loose: bool = False
    """Its file belongs to no installed distribution here. Only `Owner` may act on that."""
    exemption: Exemption = ""
    """Why a call that goes out from here is no leak, unless the code is the user's."""


class Place(NamedTuple):
    """Where the clock was read, a random value drawn or a timer set."""

    site: Site
    via: str
    """The helper that the site called, such as `uuid4` or `wait_for`."""
    role: str
    """Whose read it is: "app", "library", or "quiet" for a deadline of asyncio's or the like."""
    frame: FrameType


_sites: dict[int, tuple[Site, CodeType]] = {}


def site_of(frame: FrameType) -> Site:
    code = frame.f_code
    known = _sites.get(id(code))
    if known is not None:
        return known[0]
    module = _name_of(frame.f_globals)
    package = module.partition(".")[0]
    role = _ROLES.get(package, "code")
    loose = package != "otel_replay" and not is_installed(code.co_filename)
    if code.co_name == "_idempotency_key" and module in _SDK_CLIENTS:
        role = "plumbing"
    elif code.co_name == "__init__" and code.co_filename.startswith("<"):
        # Written by dataclasses or attrs, to call a default factory.
        role, package, loose = "through", "dataclasses", False
    elif module.startswith("namedtuple_") and code.co_filename.startswith("<"):
        role, package, loose = "through", "collections", False
    # Comprehensions have frames of their own before Python 3.12.
    names = code.co_qualname.split(".")
    function = ".".join(n for n in names if n != "<locals>" and not n.endswith("comp>"))
    stem = os.path.basename(code.co_filename).removesuffix(".py")
    if code.co_filename.startswith("<") and (file := _file_behind(frame.f_globals, module)):
        loose = loose and not is_installed(str(file))  # Code that a module has generated.
    site = Site(
        f"{stem}:{function or '<module>'}", package, role, module, loose, _exemption(module)
    )
    if len(_sites) > _MOST_SITES:
        _sites.clear()
    _sites[id(code)] = site, code
    return site


def _exemption(module: str) -> Exemption:
    if module in _PROBES:
        return "harmless"
    return "telemetry" if f"{module}.".startswith(_EXPORTERS) else ""


def _file_behind(names: Mapping[str, Any], module: str) -> Any:
    """SQLAlchemy gives the code that it generates only the name of its module."""
    found = None if module == "__main__" else sys.modules.get(module)
    return names.get("__file__") or getattr(found, "__file__", None)


def _name_of(module: Mapping[str, Any]) -> str:
    """For `__main__`, what it would be called if it were imported."""
    name, file = str(module.get("__name__")), str(module.get("__file__"))
    if name not in ("__main__", "__mp_main__"):
        return name
    if spec := module.get("__spec__"):
        return str(spec.name)
    return os.path.basename(file).removesuffix(".py") if file.endswith(".py") else "__main__"


def caller_outside(frame: FrameType, *packages: str) -> FrameType:
    """The innermost frame, from this one outwards, that belongs to none of these packages."""
    while frame.f_back and site_of(frame).package in packages:
        frame = frame.f_back
    return frame


def main_module_name() -> str:
    return _name_of(vars(sys.modules["__main__"]))


def is_installed(filename: str) -> bool:
    return (
        "site-packages" in filename
        or "dist-packages" in filename
        or filename.startswith((_STANDARD_LIBRARY, "<frozen ", "uvloop/"))
    )


class Owner:
    """Tells the user's code from all other, for one run.

    `app` is the entry's package and `app_packages`: each read made there must be on the tape.
    `local` is the user's other modules, which come in the application's wheel, or in none.
    A recorder adds them as it meets them. A replay is given the tape's list, and never looks
    where a file lies.
    """

    def __init__(self, app: Iterable[str], local: Iterable[str] | None = None) -> None:
        self.app = frozenset(app) - {"otel_replay"}
        self.local = list(local or ())
        self._users = {*self.app, *self.local} - {"otel_replay"}
        self._finds_local = local is None
        self._siblings = {name for each in self.app if local is None for name in shipped_with(each)}

    def is_users(self, site: Site) -> bool:
        if (package := site.package) in self._users:
            return True
        return (site.loose or package in self._siblings) and self._found(package)

    def is_users_module(self, name: object) -> bool:
        """For a module that is loaded. It runs none of that module's code."""
        module = sys.modules.get(name) if type(name) is str else None
        if type(module) is not ModuleType:
            return False
        package = _name_of(vars(module)).partition(".")[0]
        file = vars(module).get("__file__", "<stdin>" if name == "__main__" else None)
        if not isinstance(file, str) or package == "otel_replay":
            return False
        if package in self._users:  # A tape may be forged, to pass `os` off as the user's.
            return package not in sys.stdlib_module_names or not is_installed(file)
        return (not is_installed(file) or package in self._siblings) and self._found(package)

    def modules(self) -> list[ModuleType]:
        """The user's that are loaded."""
        loaded = sys.modules.copy()
        names = [
            name
            for name in loaded
            if self._finds_local or name == "__main__" or name.partition(".")[0] in self._users
        ]
        return [loaded[name] for name in names if self.is_users_module(name)]

    def _found(self, package: str) -> bool:
        if self._finds_local:
            self._users.add(package)
            self.local.append(package)
        return self._finds_local

    def role_of(self, site: Site) -> Role:
        """The user may have a module called `profile` or `calendar`."""
        return "code" if site.role == "code" or self.is_users(site) else site.role

    def library_of(self, site: Site) -> str:
        """Names a library's site. The user's functions may be moved and renamed, so get none."""
        return site.key if site.role == "code" and not self.is_users(site) else ""

    def reader(self, frame: FrameType) -> Place | None:
        """Who wants a clock or random value. None for plumbing, which gets the real one."""
        via = ""
        while True:
            code = frame.f_code
            site = known[0] if (known := _sites.get(id(code))) else site_of(frame)
            role = site.role if site.role == "code" else self.role_of(site)
            if role != "through" or (back := frame.f_back) is None:
                break
            via, frame = code.co_name, back
        if role == "code":
            whose = "app" if site.package in self.app else "library"
            # Three times as fast as Place().
            return tuple.__new__(Place, (site, via, whose, frame))
        if role == "scheduling" and site.package in ("concurrent", "queue", "threading"):
            return Place(site, via, "quiet", frame)
        return Place(site, via, "library", frame) if site.key in _CALL_A_JOB else None

    def waiter(self, frame: FrameType, app_task: bool = False) -> Place:
        """Who set a timer or began a wait, looking through asyncio, threading and the like."""
        via = ""
        while (role := self.role_of(site := site_of(frame))) != "code":
            back, name = frame.f_back, frame.f_code.co_name
            if site.key in _CALL_A_JOB:
                return Place(site, via, "app" if app_task else "quiet", frame)
            if back is None or is_a_tasks_first(frame) or back.f_code.co_qualname in _FLOORS:
                own = app_task and name in ("sleep", "wait", "wait_for")
                return Place(site, name, "app" if own else "quiet", frame)
            if not f"{site.module}.".startswith(WRAPPERS):
                if role in ("plumbing", "debugger"):
                    return Place(site, via, "quiet", frame)
                via = name
            frame = back
        return Place(site, via, "app" if site.package in self.app else "library", frame)

    def exemption(self, frame: FrameType | None) -> Exemption:
        """Why a call that goes out is no leak: a debugger's, a look at this machine, an export."""
        if frame is not None and frame.f_code.co_name in _WAKING_A_LOOP:
            return "harmless" if not self.is_users(site_of(frame)) else ""
        depth = 0
        while frame is not None:  # Every request walks this, so the usual frame costs no call.
            site = known[0] if (known := _sites.get(id(frame.f_code))) else site_of(frame)
            _, package, role, module, loose, exemption = site
            if package in self._users or (
                (loose or package in self._siblings) and self._found(package)
            ):
                break
            if role == "debugger" and module != _DEBUGGERS_WRAPPERS and depth < _DEBUGGER_DEPTH:
                return "harmless"
            if exemption:
                return exemption
            frame, depth = frame.f_back, depth + 1
        return ""

    def shows(self, frame: FrameType) -> bool:
        """Whether a message may point at this frame. Nothing but the message depends on it."""
        site = site_of(frame)
        return site.loose or site.package in self._users

    def user_frame(self, frame: FrameType | None) -> FrameType | None:
        """The innermost frame to point at, above the point where a replay began."""
        for each in outward(frame):
            if begins_replay(each):
                break
            if self.shows(each):
                return each
        return None


def owner_of(tape: "Tape", *more_app: str) -> Owner:
    """Format 1 lists no local packages, so there they are found as a recorder finds them."""
    return Owner([*tape.header["app"], *more_app], tape.local if tape.version > 1 else None)


def is_a_tasks_first(frame: FrameType) -> bool:
    """A coroutine that no other awaits."""
    if not frame.f_code.co_flags & CO_COROUTINE:
        return False
    back = caller_of(frame)
    return back is None or not back.f_code.co_flags & _SUSPENDABLE


def begins_replay(frame: FrameType) -> bool:
    site = site_of(frame)
    return site.package == "otel_replay" and site.key in _REPLAY_BEGINS
