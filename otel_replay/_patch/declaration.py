"""What an integration says of itself. It imports nothing of its library, so it can be listed."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Literal

FORMAT_1 = "a tape of format 1"
"""Held beside the `needs` while one is replayed."""

Treatment = Literal[
    "recorded", "forbidden on replay", "copied on replay", "kept off the tape", "ordered"
]


@dataclass(frozen=True, eq=False)
class Target:
    """A function or method, as `module:Class.name`, and the hook that stands around it.

    Within a run the hook is called in its place, as `hook(real, *args, **kwargs)`. If the hook
    itself fails, the tape ends and the call is still made once: see guard.py.
    """

    path: str
    hook: Callable[..., Any]
    treatment: Treatment = "recorded"
    _: KW_ONLY
    optional: bool = False
    """Only some versions or systems have it."""
    always: bool = False
    """The hook is called outside runs too."""
    modes: ClassVar[frozenset[str]] = frozenset({"ordered", "inside", "opaque"})
    """In a flow of any other mode, the call goes straight through."""


class InOwnCode(Target):
    """Its hook has no work inside a call, where HTTP stacks use the target all the time."""

    modes = frozenset({"ordered"})


class InOwnCodeAndTools(Target):
    modes = frozenset({"ordered", "inside"})


@dataclass(frozen=True, eq=False)
class Replacement:
    """A property or a class, which no hook can stand around. `make` is given the present one."""

    path: str
    make: Callable[[Any], Any]
    treatment: Treatment = "recorded"
    _: KW_ONLY
    optional: bool = False


@dataclass(frozen=True, eq=False)
class Effect:
    """A change that is no attribute. `start` makes it, and gives the way to undo it."""

    path: str
    start: Callable[[], Callable[[], object]]
    treatment: Treatment = "recorded"


@dataclass(frozen=True, eq=False)
class HookEffect(Effect):
    """Puts a target's hook where setting one attribute cannot: on a C class, or on subclasses."""

    target: Target = field(kw_only=True)

    @property
    def optional(self) -> bool:
        return self.target.optional


Change = Target | Replacement | Effect


@dataclass(frozen=True, eq=False)
class Integration:
    """All that is patched once `module` has been imported: whole, or not at all."""

    module: str
    targets: Sequence[Change]
    _: KW_ONLY
    versions: str = ""
    """The distribution and the versions that are tested, such as `aiohttp>=3.12,<4`."""
    private: Sequence[str] = ()
    """The private names that the hooks read, as `module:Class.name`. Those of instances too.

    One that ends in `?` is used only in the versions that have it.
    """
    needs: Sequence[str] = ()
    """It is patched only for one of these: a value of `capture`, "replay", "the replay command"."""
    acts_past_the_seal: bool = False
    """Unhooked, the library would run tools or call out unseen, so replay is refused."""
    common_name: bool = False
    """Applications have modules of their own by this name, and those are left alone."""
    in_format_1: bool = True
    """False if those tapes lack its events. It is then left off while one is replayed."""

    @property
    def library(self) -> str:
        return self.module.partition(".")[0]
