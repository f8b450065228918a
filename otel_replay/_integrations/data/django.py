"""Django's ORM, on any backend. The boundary lies between its connection and the driver's."""

import pkgutil
from collections.abc import Callable
from functools import partial
from typing import Any

from otel_replay._boundaries.methods import arguments, recorded_method
from otel_replay._boundaries.off_tape import nothing
from otel_replay._boundaries.sql.database import Database
from otel_replay._boundaries.sql.dbapi import AbsentConnection, AbsentCursor, Cursor
from otel_replay._boundaries.sql.housekeeping import KIND, is_handled, taped, tidied, tidy
from otel_replay._integrations.process.scratch import Scratch
from otel_replay._patch.additions import assign
from otel_replay._patch.declaration import Change, Effect, Integration, Target
from otel_replay._patch.guard import around
from otel_replay._patch.subclasses import in_subclasses

_MYSQL = {"version": "9.0.0", "sql_mode": "", "default_storage_engine": "InnoDB"} | dict.fromkeys(
    ("sql_auto_is_null", "lower_case_table_names", "has_zoneinfo_database"), False
)
# What a backend asks its server once and then keeps, with what is assumed at start-up.
_FACTS: dict[str, tuple[str, str, Any]] = {
    "postgresql.base": ("DatabaseWrapper", "pg_version", 990000),
    "mysql.base": ("DatabaseWrapper", "mysql_server_data", _MYSQL),
    "sqlite3.features": ("DatabaseFeatures", "supports_json_field", True),
}


def _is_absent(wrapper: Any) -> bool:
    return type(wrapper.connection) is AbsentConnection


def _connect_to_nothing(real: Any, wrapper: Any) -> None:
    if wrapper.vendor == "sqlite":  # It gets a scratch copy.
        return real(wrapper)  # type: ignore[no-any-return]
    wrapper.connection, wrapper.autocommit = AbsentConnection(), wrapper.settings_dict["AUTOCOMMIT"]
    wrapper.in_atomic_block = wrapper.needs_rollback = wrapper.closed_in_transaction = False
    wrapper.savepoint_ids, wrapper.atomic_blocks, wrapper.run_on_commit = [], [], []
    if Scratch.current:  # A test that comes after the replay may use a real database.
        Scratch.current.on_close.callback(_let_go, wrapper)
    return None


def _let_go(wrapper: Any) -> None:
    if _is_absent(wrapper):
        wrapper.connection = None


def _create_cursor(real: Any, wrapper: Any, /, *args: Any, **kwargs: Any) -> Any:
    live = partial(real, wrapper, *args, **kwargs)
    if not (taped() or _is_absent(wrapper)):
        return live()
    for _, name, _ in _FACTS.values():
        if name in vars(wrapper):
            _fact(wrapper.alias, name, vars(wrapper)[name])
    database = Database(wrapper.vendor, wrapper, wrapper.autocommit and not wrapper.in_atomic_block)
    in_tuple = wrapper.features.empty_fetchmany_value == ()
    return Cursor(tidy("cursor", live, AbsentCursor), database, in_tuple)


def _ending(text: str) -> Callable[..., Any]:
    def hook(real: Any, wrapper: Any, /) -> None:
        if taped() and wrapper.connection is not None:
            Database(wrapper.vendor, wrapper).execute(text, None, partial(real, wrapper))
        else:
            real(wrapper)

    return hook


def _fact(alias: str, name: str, value: Any) -> Any:
    flow = taped()
    return flow and flow.run.fact(f"Django's {alias}.{name}", lambda: value)


def _asked_once(module: str, cls: str, name: str, assumed: Any) -> Effect:
    path = f"django.db.backends.{module}:{cls}.{name}"

    def hook(real: Any, holder: Any, /) -> Any:
        if not is_handled():
            return real(holder)
        value = tidy(name, partial(real, holder), lambda: assumed)
        alias = getattr(holder, "alias", "features")
        return value if (known := _fact(alias, name, value)) is None else known

    def start() -> Callable[[], None]:
        kept = pkgutil.resolve_name(path)
        return assign(kept, "func", around(kept.func, hook, path))

    return Effect(path, start, "kept off the tape")


def _off(path: str, what: str, offline: Callable[..., Any] = nothing) -> Effect:
    return in_subclasses(tidied(path, what, offline))


def _close(real: Any, wrapper: Any) -> None:
    if wrapper.vendor == "sqlite":
        real(wrapper)


def _kept_rows(path: str, method: str, describe: Callable[..., Any]) -> Change:
    """Rows that Django reads once per process. The call is the event, whether it reads or not."""
    return recorded_method(f"{path}.{method}", KIND, describe, capture=KIND)


def _of_models(manager: Any, *models: Any, model: Any = None, **options: Any) -> Any:
    given = (*models, model) if model else models
    return [getattr(getattr(each, "_meta", each), "label", each) for each in given], options


_WRAPPER = "django.db.backends.base.base:BaseDatabaseWrapper"
_CONTENT_TYPES = "django.contrib.contenttypes.models:ContentTypeManager"
_VERSIONS = "django>=4.2,<7"

INTEGRATIONS = [
    Integration(
        "django.db.backends.base.base",
        [
            _off(f"{_WRAPPER}.connect", "connect", _connect_to_nothing),
            _off(f"{_WRAPPER}._set_autocommit", "set"),
            _off(f"{_WRAPPER}.is_usable", "ping", lambda *_: True),
            _off(f"{_WRAPPER}._close", "close", _close),
            in_subclasses(Target(f"{_WRAPPER}.create_cursor", _create_cursor, always=True)),
            in_subclasses(Target(f"{_WRAPPER}._commit", _ending("COMMIT"))),
            in_subclasses(Target(f"{_WRAPPER}._rollback", _ending("ROLLBACK"))),
        ],
        versions=_VERSIONS,
        needs=[KIND],
    ),
    # With DEBUG, which a laptop often has and production has not, the driver fills in the query.
    Integration(
        "django.db.backends.base.operations",
        [
            _off(
                "django.db.backends.base.operations:BaseDatabaseOperations.last_executed_query",
                "show",
                lambda real, operations, cursor, text, params: text,
            )
        ],
        versions=_VERSIONS,
        needs=[KIND],
    ),
    Integration(
        "django.contrib.contenttypes.models",
        [
            _kept_rows(_CONTENT_TYPES, "get_for_model", _of_models),
            _kept_rows(_CONTENT_TYPES, "get_for_id", arguments),
        ],
        versions=_VERSIONS,
        private=["django.contrib.contenttypes.models:ContentType._meta"],
        needs=[KIND],
    ),
    *(
        Integration(
            f"django.db.backends.{module.partition('.')[0]}.base",
            [_asked_once(module, *fact)],
            versions=_VERSIONS,
            needs=[KIND],
        )
        for module, fact in _FACTS.items()
    ),
]
