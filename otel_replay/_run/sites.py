"""Who is calling: the application, a library, or plumbing."""

import gc
import os
import sys
import threading
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from types import CodeType, FrameType, ModuleType
from typing import NamedTuple

from otel_replay._core.text import words

# Helpers that read on behalf of their caller.
_THROUGH = words("""
    _pydatetime _strptime attr attrs calendar copy dataclasses datetime dateutil email functools
    pydantic pydantic_core random secrets uuid wrapt
""")
# These keep the deadlines that decide whether a wait times out.
_SCHEDULING = words("""
    anyio asyncio concurrent contextlib queue threading uvloop
""")
_PLUMBING = words("""
    _pydev_bundle _pydevd_bundle _pytest aiohappyeyeballs aiohttp bdb cProfile cmd coverage
    debugpy grpc h11 h2 http httpcore httpcore2 httpx httpx2 importlib logging loguru
    multiprocessing opentelemetry otel_replay pdb profile pydevd requests selectors sentry_sdk
    socket ssl structlog subprocess tempfile tqdm urllib urllib3 zipimport
""")
# These draw an id for each request, for a header that is neither stored nor compared.
_SDK_CLIENTS = ("openai._base_client", "anthropic._base_client")
# Below these frames lies the event loop or the thread's start, which say nothing of the caller.
_FLOORS = frozenset({"Handle._run", "Lane._run", "Job.run", "Thread._bootstrap_inner"})
_SUSPENDABLE = CO_COROUTINE | CO_ASYNC_GENERATOR | CO_GENERATOR
_MOST_SITES = 50_000


class Site(NamedTuple):
    key: str
    """The same on every machine, and whether or not the module is `__main__`."""
    package: str
    role: str
    """"through", "scheduling", "plumbing" or "code"."""
    installed: bool
    """It is in the standard library or an installed distribution."""
    module: str = ""

    @property
    def library(self) -> str:
        """Tells a library's work from the user's, whose functions may be moved and renamed."""
        return self.key if self.installed and self.role == "code" else ""


class Place(NamedTuple):
    site: Site
    via: str
    """The helper that the site called, such as `uuid4` or `wait_for`."""
    role: str
    """"app", "library" or "quiet"."""
    frame: FrameType


_one_looker = threading.RLock()
_sites: dict[int, tuple[Site, CodeType]] = {}


def site_of(frame: FrameType) -> Site:
    code = frame.f_code
    known = _sites.get(id(code))
    if known is not None:
        return known[0]
    module = str(frame.f_globals.get("__name__"))
    package = module.partition(".")[0]
    installed = is_installed(code.co_filename)
    role = "code"
    if code.co_name == "_idempotency_key" and module in _SDK_CLIENTS:
        role = "plumbing"
    elif code.co_name == "__init__" and code.co_filename.startswith("<"):
        role = "through"  # Written by dataclasses or attrs, to call a default factory.
    elif installed or package == "otel_replay":
        role = (
            "through" if package in _THROUGH
            else "scheduling" if package in _SCHEDULING
            else "plumbing" if package in _PLUMBING
            else "code"
        )  # fmt: skip
    # Comprehensions have frames of their own before Python 3.12.
    names = code.co_qualname.split(".")
    function = ".".join(n for n in names if n != "<locals>" and not n.endswith("comp>"))
    stem = os.path.basename(code.co_filename).removesuffix(".py")
    site = Site(f"{stem}:{function or '<module>'}", package, role, installed, module)
    if len(_sites) > _MOST_SITES:
        _sites.clear()
    _sites[id(code)] = site, code
    return site


def is_installed(filename: str) -> bool:
    return (
        "site-packages" in filename
        or "dist-packages" in filename
        or filename.startswith((_STANDARD_LIBRARY, "<frozen ", "uvloop/"))
    )


_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def reader(frame: FrameType, app_packages: frozenset[str]) -> Place | None:
    """Who wants a clock or random value. None for plumbing, which gets the real one."""
    via = ""
    while True:
        code = frame.f_code
        site = known[0] if (known := _sites.get(id(code))) else site_of(frame)
        if site.role != "through" or (back := frame.f_back) is None:
            break
        via, frame = code.co_name, back
    if site.role == "code":
        role = "app" if site.package in app_packages else "library"
        return tuple.__new__(Place, (site, via, role, frame))  # Three times as fast as Place().
    if site.role == "scheduling" and site.package in ("concurrent", "queue", "threading"):
        return Place(site, via, "quiet", frame)
    return None


def waiter(frame: FrameType, app_packages: frozenset[str], app_task: bool) -> Place:
    """Who set a timer or began a wait, looking through asyncio, threading and the like."""
    via = ""
    site = site_of(frame)
    while site.role != "code":
        back = frame.f_back
        name = frame.f_code.co_name
        at_root = frame.f_code.co_flags & CO_COROUTINE and not (
            back and back.f_code.co_flags & _SUSPENDABLE
        )
        if back is None or at_root or back.f_code.co_qualname in _FLOORS:
            own = app_task and name in ("sleep", "wait", "wait_for")
            return Place(site, name, "app" if own else "quiet", frame)
        if site.role == "plumbing" and site.package != "otel_replay":
            return Place(site, via, "quiet", frame)
        via, frame = (via if site.package == "otel_replay" else name), back
        site = site_of(frame)
    return Place(site, via, "app" if site.package in app_packages else "library", frame)


def is_users(frame: FrameType, app_packages: frozenset[str]) -> bool:
    site = site_of(frame)
    return site.role == "code" and (site.package in app_packages or not site.installed)


def is_users_module(name: object, app_packages: frozenset[str] = frozenset()) -> bool:
    """Whether a loaded module is the user's own, found without running any of its code."""
    module = sys.modules.get(name) if type(name) is str else None
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    if not isinstance(file, str) or (package := str(name).partition(".")[0]) == "otel_replay":
        return False
    # On replay `app_packages` comes from the tape, which may be forged.
    named = package in app_packages and package not in sys.stdlib_module_names
    return named or not is_installed(file)


def user_frame(frame: FrameType | None, app_packages: frozenset[str]) -> FrameType | None:
    """The innermost frame of the user's own code, above the point where a replay began."""
    while frame is not None and frame.f_code.co_name not in ("_play", "run_replay"):
        if is_users(frame, app_packages):
            return frame
        frame = frame.f_back
    return None


def thread_frames() -> dict[int, FrameType]:
    """Each thread's innermost frame. Before 3.11.9, a collection in this call can deadlock."""
    with _one_looker:
        collecting = gc.isenabled()
        gc.disable()
        try:
            return sys._current_frames()
        finally:
            if collecting:
                gc.enable()


def main_module_name() -> str:
    """What `__main__` would be called if it were imported."""
    main = sys.modules["__main__"]
    if spec := getattr(main, "__spec__", None):
        return str(spec.name)
    return os.path.basename(getattr(main, "__file__", "__main__")).removesuffix(".py")
