"""pickle, and with it cloudpickle: a built-in that was taken before we replaced it."""

from otel_replay._patch.attributes import keep_built_ins_picklable
from otel_replay._patch.declaration import Effect, Integration

INTEGRATIONS = [
    Integration(
        "copyreg", [Effect("copyreg:dispatch_table", keep_built_ins_picklable, "kept off the tape")]
    )
]
