"""What is installed under the name that a declaration gives."""

import re
import sys
from importlib import metadata
from pathlib import Path

from otel_replay._patch.declaration import Integration


def distribution_of(integration: Integration) -> metadata.Distribution | None:
    name = re.match(r"[\w.-]+", integration.versions)
    return next(iter(metadata.distributions(name=name[0])), None) if name else None


def is_namesake(integration: Integration) -> bool:
    """Whether the module is the application's own. Nothing of it is imported to find out."""
    # An editable or vendored library is not where its metadata says, but it has the targets.
    paths = [*integration.private, *(change.path for change in integration.targets)]
    if any(map(_is_loaded, paths)):
        return False
    distribution = distribution_of(integration)
    file = getattr(sys.modules[integration.module], "__file__", None)
    if distribution is None or file is None:
        return True
    home = Path(str(distribution.locate_file(integration.library)))
    return not Path(file).resolve().is_relative_to(home.resolve())


def _is_loaded(path: str) -> bool:
    module, _, dotted = path.partition(":")
    found = sys.modules.get(module)
    for name in dotted.split("."):
        found = found and getattr(found, name, None)
    return found is not None
