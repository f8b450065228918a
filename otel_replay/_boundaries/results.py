"""Result objects, which reach the agent, its clients and what a warm process has cached."""

from typing import Any

from otel_replay._core.values import register_type


def store_only(cls: type, *fields: str, rebuilds: bool = False) -> None:
    """Store and compare just these attributes. With `rebuilds`, they make a working object."""
    # An empty class of the same name cannot be stored, so recording says which type it lacks.
    rest = type(cls.__name__, (), {"__module__": cls.__module__})

    def encode(value: Any) -> dict[str, Any]:
        state = vars(value)
        kept = {name: state[name] for name in fields if name in state}
        return kept if rebuilds else kept | {"the rest": rest()}

    def decode(data: dict[str, Any]) -> Any:
        value: Any = object.__new__(cls)
        vars(value).update({name: data[name] for name in fields if name in data})
        return value

    register_type(cls, encode, decode)
